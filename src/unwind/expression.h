// Reduces the DWARF expressions of CFI to forms that a rule can hold.
#pragma once

#include "base/cursor.h"
#include "unwind/symbolic.h"

#define EXPRESSION_PERIOD 16

// Whether an expression's result may differ at the next instruction.
enum pc_use {
	PC_UNUSED,
	PC_MASKED, // it repeats after EXPRESSION_PERIOD bytes, as in a PLT
	PC_USED,
};

// Evaluates `code` at the instruction `pc`, starting with `initial` on the stack unless it is NULL.
// Raises `*use` if it reads the pc.
struct symbolic expression_evaluate(struct cursor code, const struct symbolic *initial, uint64_t pc,
				    enum pc_use *use);
