// Reduces the DWARF expressions of CFI to forms that a rule can hold.
#pragma once

#include "base/cursor.h"
#include "unwind/symbolic.h"

// Evaluates `code` at the instruction `pc`, starting with `initial` on the stack unless it is NULL.
// Sets `*uses_pc` if the result may differ at the next instruction, as it does in a PLT.
struct symbolic expression_evaluate(struct cursor code, const struct symbolic *initial, uint64_t pc,
				    bool *uses_pc);
