// What a function's callers in its own file show: where it returns to, and whether its result is
// used.
#pragma once

#include "probe/code/code.h"

struct callers;

// `object`, `symbols` and `code` must outlive the result. The file is read when it is first needed.
struct callers *callers_create(const struct object *object, const struct symbol_table *symbols,
			       struct code *code);
void callers_destroy(struct callers *callers);

// Finds where callers go on, if the function may return from code that is not known.
void callers_find_return_sites(struct callers *callers, struct function *function);

// Whether the result must be there: a caller reads it, or the function is only reached by its
// address.
bool callers_need_result(struct callers *callers, const struct function *function);
