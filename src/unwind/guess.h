// Proposes rules for code without CFI, by following it to a return: whatever it restores on the way
// is where its caller's registers are.
#pragma once

#include "object/object.h"
#include "unwind/rule.h"

#define GUESS_LIMIT 8

struct guess {
	struct unwind_rule rule;
	// Unless it is certain, it counts only if it leads to a believable caller.
	enum {
		GUESS_FOLLOWED,
		GUESS_FRAME_POINTER,
		GUESS_CERTAIN
	} basis;
};

// For a frame that will next run the instruction at `file_offset`, the likeliest first. Returns how
// many there are.
size_t guess_rules(const struct object *object, uint64_t file_offset,
		   struct guess guesses[GUESS_LIMIT]);
