// Reads a function's machine code, to find where it can be probed without harm.
//
// The kernel's return probe swaps the return address for its own. That breaks Go's stacks, C++
// exceptions, coroutines and every unwinder, in any process that maps the file. So a return is seen
// at the instruction that makes it.
#pragma once

#include "probe/function.h"
#include "symbols/symbol_table.h"
#include "unwind/cfi.h"

struct code;

// `object` and `symbols` must outlive the result.
struct code *code_create(struct object *object, const struct symbol_table *symbols);
void code_destroy(struct code *code);

// The file's call-frame information, read when it is first asked for.
const struct cfi *code_cfi(struct code *code);

// Sets the function's `position` to its entry, or to `offset` bytes into it, and finds its returns.
// Sets `obstacle` if it cannot be probed, and fails if the offset is no good.
struct ember_error *code_locate(struct code *code, struct function *function, uint64_t offset);

// Finds where callers in this file go on, if the function may return from code that is not known.
void code_find_return_sites(struct code *code, struct function *function);

// Whether the function has callers in this file, and none of them looks at its result.
bool code_ignores_result(struct code *code, const struct function *function);
