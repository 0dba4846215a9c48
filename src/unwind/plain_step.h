// A short way through the commonest kind of frame, for the BPF programs.
//
// Nearly every rule of compiled code says the same: the CFA is an offset from the stack or frame
// pointer, and some registers were saved just below it. Such a rule is plain. It can be followed
// in place, with hardly a branch, to the same registers that unwind_step() gives. A frame with
// anything unusual about it is left to that.
#pragma once

#include "unwind/step.h"

#define PLAIN_SAVE_LIMIT (UINT8_MAX * 8)

struct plain_rule {
	uint32_t cfa_offset;
	// A bit for each register: those that the frame saved, and those that it leaves alone.
	uint32_t saved, kept;
	union {
		// How far below the CFA each slot's register is, or 0 if it was not saved.
		uint8_t words_below[SLOT_COUNT];
		// The stack pointer is never saved, so its byte is free.
		struct {
			uint8_t before_sp[SLOT_SP];
			uint8_t cfa_base;
		};
	};
};

// All ones if `value` is not zero, which must be below 2^63. This has no branch for the processor
// to mispredict, or for the verifier to explore.
SHARED_INLINE uint64_t mask_if(uint64_t value)
{
	uint64_t negated = -value;
	__asm__("" : "+r"(negated));
	return (uint64_t)((int64_t)negated >> 63);
}

// Returns false, leaving nonsense in `ret`, if the rule is not plain.
SHARED_INLINE bool plain_rule_make(const struct unwind_rule *rule, struct plain_rule *ret)
{
	if (rule->kind != RULE_STEP || rule->recovered || rule->quirk || rule->cfa_scale ||
	    rule->cfa_loaded || rule->cfa_addend || rule->cfa_offset < 0 ||
	    (rule->cfa_base != REGISTER_SP && rule->cfa_base != REGISTER_FP) ||
	    rule->place[SLOT_RETURN_ADDRESS] != PLACE_MEMORY ||
	    rule->place[SLOT_SP] != PLACE_VALUE || rule->base[SLOT_SP] != BASE_CFA ||
	    rule->offset[SLOT_SP])
		return false;

	ret->cfa_offset = (uint32_t)rule->cfa_offset;
	ret->cfa_base = rule->cfa_base;
	ret->saved = ret->kept = 0;
#pragma GCC unroll 64
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		if (slot == SLOT_SP)
			continue;
		uint32_t bit = 1U << slot_register(slot), below = -(uint32_t)rule->offset[slot];
		ret->words_below[slot] = 0;
		if (rule->place[slot] == PLACE_SAME) {
			ret->kept |= bit;
		} else if (rule->place[slot] != PLACE_UNKNOWN) {
			if (rule->place[slot] != PLACE_MEMORY || rule->base[slot] != BASE_CFA ||
			    !below || (below & ~(uint32_t)PLAIN_SAVE_LIMIT))
				return false;
			ret->words_below[slot] = (uint8_t)(below / 8);
			ret->saved |= bit;
		}
	}
	return true;
}

// Turns the registers into the caller's. Returns false, and leaves them alone, if the frame needs
// unwind_step().
SHARED_INLINE bool plain_step(const struct plain_rule *rule, struct unwind_registers *registers,
			      struct stack_memory *memory)
{
	uint64_t cfa = registers->value[REGISTER_SP], pc;
	if (rule->cfa_base == REGISTER_FP &&
	    register_read(registers, memory, REGISTER_FP, &cfa) != WALK_CONTINUES)
		return false;
	cfa += rule->cfa_offset;
	if (cfa <= registers->value[REGISTER_SP] ||
	    !stack_read(memory, cfa - 8ULL * rule->words_below[SLOT_RETURN_ADDRESS], &pc))
		return false;
	pc &= ~registers->signature_bits;
	if (!pc || (pc & FRAME_EXACT))
		return false;

#pragma GCC unroll 64
	for (unsigned slot = SLOT_FP; slot < SLOT_COUNT; slot++) {
		uint64_t *value = &registers->value[slot_register(slot)];
		uint64_t below = 8ULL * rule->words_below[slot];
		*value ^= (*value ^ (cfa - below)) & mask_if(below);
	}
	uint64_t saved = rule->saved & ~(1ULL << REGISTER_RETURN_ADDRESS);
	registers->known =
		(registers->known & rule->kept) | saved | 1ULL << REGISTER_PC | 1ULL << REGISTER_SP;
	registers->in_memory = (registers->in_memory & rule->kept) | saved;
	registers->value[REGISTER_PC] = pc;
	registers->value[REGISTER_SP] = cfa;
	registers->interrupted = false;
	return true;
}
