// The state of a symbolic execution along one path through machine code. Each register, and each
// word stored to the stack, is expressed in terms of the registers at the start of the path.
// guess.c follows a path to a return, where this state gives the unwind rule for the start.
#pragma once

#include "object/object.h"
#include "unwind/symbolic.h"

#define STORE_LIMIT 16

struct code_path {
	uint64_t offset; // in the file, of the next instruction
	struct symbolic registers[REGISTER_COUNT];
	struct {
		struct symbolic address, value;
	} stores[STORE_LIMIT]; // to the stack
	unsigned store_count;
};

struct code_path code_path_at(uint64_t offset);
struct symbolic code_path_load(const struct code_path *path, struct symbolic address);
void code_path_store(struct code_path *path, struct symbolic address, struct symbolic value);

// Forgets the registers that a callee may change.
void code_path_call(struct code_path *path);

// The rule that holds at the start of the path if it returns now.
struct unwind_rule code_path_rule(struct code_path path);
