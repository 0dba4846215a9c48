// Finds the direct calls of a function within its own file, to answer two questions that its own
// code cannot.
//
// If it ends by an indirect jump, no return instruction is known, but its return can be seen at the
// instruction after each call. And if no caller reads its result, the compiler may have left that
// out, so the register must not be shown as one.
#pragma once

#include "probe/code/code.h"

struct callers;

// `object`, `symbols` and `code` must outlive the result. The file is read when it is first needed.
struct callers *callers_create(const struct object *object, const struct symbol_table *symbols,
			       struct code *code);
void callers_destroy(struct callers *callers);

// Sets `return_sites`, the instructions after its calls, if it may return from unknown code.
void callers_find_return_sites(struct callers *callers, struct function *function);

// Whether the result must be there: a caller reads it, or the function is only reached by its
// address.
bool callers_need_result(struct callers *callers, const struct function *function);
