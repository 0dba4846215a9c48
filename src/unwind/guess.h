// Proposes rules for code without CFI, by following it to a return: whatever it restores on the way
// is where its caller's registers are.
#pragma once

#include "object/object.h"
#include "unwind/rule.h"

#define GUESS_LIMIT 8

struct guess {
	struct unwind_rule rule;
	bool is_certain; // else it counts only if it leads to a believable caller
};

// For a frame that will next run the instruction at `file_offset`, the likeliest first. Returns how
// many there are.
size_t guess_rules(const struct object *object, uint64_t file_offset, struct guess guesses[GUESS_LIMIT]);
