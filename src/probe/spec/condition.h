// Turns a condition into the steps that test it.
#pragma once

#include "probe/spec/route.h"

// `route` is at the condition's item. A string's pattern is added to the array.
struct ember_error *condition_compile(const struct condition *condition,
				      const struct function *function, struct route *route,
				      struct pattern **patterns);
