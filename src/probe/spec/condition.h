// Compiles a condition of --where to the steps that test it in the kernel. The item's type decides
// what the operand means: a number, an enumerator, an errno's name, or a string or glob.
#pragma once

#include "base/array.h"
#include "probe/spec/route.h"

DEFINE_ARRAY(pattern_array, struct pattern);

// `route` is at the condition's item. A string's pattern is added to the array.
struct ember_error *condition_compile(const struct condition *condition,
				      const struct function *function, struct route *route,
				      struct pattern_array *patterns);

// Fails, naming the option that serves, if the condition is about the caller or the duration.
struct ember_error *condition_check_root(const struct condition *condition,
					 const struct function *function);
