// Reads a function's machine code, to find the instructions that get breakpoints: its entry, its
// returns, and any jumps back to its entry.
//
// A uretprobe would need none of this, but it swaps the return address for its own. That breaks
// Go's stacks, C++ exceptions, coroutines and every unwinder, in any process that maps the file. So
// a return is seen by a plain uprobe on each return instruction, also in the code that the function
// reaches by a tail call.
#pragma once

#include "base/array.h"
#include "probe/code/arch.h"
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

// The offset of an instruction that can be probed, and that every process runs once when it loads
// the file; or 0.
uint64_t code_find_startup(struct code *code);

// The instructions of the function, or cold part of one, that holds `address`; or none.
struct operation_array code_body_around(struct code *code, uint64_t address);

// Gives NULL unless an instruction of `body`, which may be NULL, begins there.
const struct operation *code_operation_at(struct operation_array body, uint64_t address);
