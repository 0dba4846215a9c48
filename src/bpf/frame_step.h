// SPDX-License-Identifier: MIT OR GPL-2.0-only
// One step of a walk through generated code, which a runtime takes. A runtime's step.h is compiled
// into both the BPF programs and the library, so that user space can finish a walk in the same way.
#pragma once

#include "bpf/runtimes.h"

struct frame_step {
	struct unwind_rule rule; // at first, the one that follows the frame pointer
	struct frame_note note; // at first, zero
	uint64_t scratch[8]; // since BPF has little stack
};

// The memory of the process. In BPF it is NULL, and stands for the current one.
struct target;

#ifdef __bpf__
#include "bpf/kernel.h"

static __always_inline bool target_read(const struct target *target __attribute__((unused)),
					uint64_t address, void *ret, uint32_t size)
{
	return !bpf_probe_read_user(ret, size, (void *)address);
}

#define target_read_stack(target, address, ret) target_read(target, address, ret, sizeof(uint64_t))
#else
// Reads the memory as it is now, which may be a little after the sample. Zeroes `ret` on failure.
bool target_read(const struct target *target, uint64_t address, void *ret, uint32_t size);

// Reads a word of the stack as it was at the sample.
bool target_read_stack(const struct target *target, uint64_t address, uint64_t *ret);
#endif

// These give 0 for what cannot be read.
SHARED_INLINE uint64_t target_word(const struct target *target, uint64_t address)
{
	uint64_t word;
	target_read(target, address, &word, sizeof(word));
	return word;
}

SHARED_INLINE uint64_t target_stack_word(const struct target *target, uint64_t address)
{
	uint64_t word;
	return target_read_stack(target, address, &word) ? word : 0;
}

SHARED_INLINE uint64_t target_register(const struct target *target,
				       const struct unwind_registers *registers, unsigned number)
{
	uint64_t value = registers->known >> number & 1 ? registers->value[number] : 0;
	return value && (registers->in_memory >> number & 1) ? target_stack_word(target, value)
							     : value;
}

// Makes the rule that of a frame whose caller's stack pointer is `base` + `offset`, and which has
// saved nothing but what a call does.
SHARED_INLINE void step_rule_without_saves(struct unwind_rule *rule, uint8_t base, int32_t offset)
{
	rule->cfa_base = base;
	rule->cfa_offset = offset;
	rule->quirk = QUIRK_NONE;
	rule->place[SLOT_FP] = PLACE_SAME;
	rule->place[SLOT_RETURN_ADDRESS] = CALL_PUSH_SIZE ? PLACE_MEMORY : PLACE_SAME;
}

// The same, for one with the caller's frame pointer and the return address at its top.
SHARED_INLINE void step_rule_with_record(struct unwind_rule *rule, uint8_t base, int32_t offset)
{
	rule->cfa_base = base;
	rule->cfa_offset = offset;
	rule->quirk = QUIRK_NONE;
	rule->place[SLOT_FP] = rule->place[SLOT_RETURN_ADDRESS] = PLACE_MEMORY;
}
