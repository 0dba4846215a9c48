// What each architecture provides for code that has no CFI, by reading the code itself.
#pragma once

#include "object/object.h"
#include "unwind/rule.h"

extern const uint16_t arch_elf_machine;

#define GUESS_LIMIT 8

struct guess {
	struct unwind_rule rule;
	bool is_certain; // else it counts only if it leads to a believable caller
};

// Proposes rules, the likeliest first, for a frame that will next run the instruction at
// `file_offset`. Returns how many.
size_t arch_guess_rules(const struct object *object, uint64_t file_offset,
			struct guess guesses[GUESS_LIMIT]);

// Whether a function could return to `file_offset`: a call precedes it, or a signal handler's
// trampoline is there.
bool arch_is_return_site(const struct object *object, uint64_t file_offset);
