// Finishes in user space a walk that the kernel handed over. It takes the frames so far, the
// registers and a copy of the stack, and appends the remaining frames.
//
// It builds the table pages that it needs, and guesses rules for code without CFI. Both go into the
// memory shared with BPF, so the kernel can do the next such walk by itself.
#pragma once

#include "unwind/address_space.h"
#include "unwind/registers.h"
#include "unwind/tables.h"

// A copied part of a stack.
struct stack_piece {
	uint64_t address;
	uint64_t size;
	const uint8_t *bytes;
};

struct walk {
	const struct address_space *space;
	const struct stack_piece *pieces;
	size_t piece_count;
	enum walk_outcome if_unreadable; // why a word would be in none of the pieces

	struct unwind_registers registers; // of the last frame
	uint64_t *frames; // leaf first, with room for WALK_MAX_DEPTH
	uint32_t *places; // the low half of the stack pointer of each; may be NULL
	uint32_t depth; // at least 1
	bool recovered;

	// Unless these are NULL, the first may change the rule of a frame in generated code, and
	// returns whether a runtime knows the frame. The second reads the process's code as it is
	// now.
	bool (*ask_runtimes)(void *context, const struct walk *walk, struct unwind_rule *rule);
	bool (*read_code)(void *context, uint64_t address, uint64_t *ret);
	void *context;
};

// Adds the callers of the last frame, and returns how the walk ended.
enum walk_outcome walk_finish(struct walk *walk, struct tables *tables);

// Reads a word from the pieces.
bool walk_read_stack(const struct walk *walk, uint64_t address, uint64_t *ret);

// How a walk ends in an object that has no table.
enum walk_outcome walk_outcome_without_table(const struct object *object);
