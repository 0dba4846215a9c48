// Proposes unwind rules for code without CFI, by executing it symbolically up to a return: whatever
// it restores on the way shows where its caller's registers are. Paths can disagree, so there may
// be several guesses. walk.c tries each against the real stack.
#pragma once

#include "object/object.h"
#include "unwind/rule.h"

#define GUESS_LIMIT 8

struct guess {
	struct unwind_rule rule;
	// A guess that is not GUESS_CERTAIN is used only if it leads to a plausible caller.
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
