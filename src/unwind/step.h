// Unwinds one frame. This is compiled into both the BPF program and the library; each defines
// `struct stack_memory` and stack_read().
#pragma once

#include "unwind/outcome.h"
#include "unwind/registers.h"

struct stack_memory;
static bool stack_read(struct stack_memory *memory, uint64_t address, uint64_t *ret);

// In BPF, reading through the `struct stack_memory` is faster but takes more code, all of which
// must be verified. So the reads that few frames need go without it.
#ifdef __bpf__
#define SELDOM(memory) ((void)(memory), (struct stack_memory *)0)
#else
#define SELDOM(memory) (memory)
#endif

#include "unwind/quirks.h"

// Coroutines move between stacks, so a caller may lie below its callee, but not over and over.
#define MAX_STACK_SWITCHES 8
#define STACK_TOP_ALIGNMENT 4096

// Whether the rule's code is returned to although it made no call. Its frame is then named by the
// return address itself, and not by the byte before.
SHARED_INLINE bool rule_follows_no_call(const struct unwind_rule *rule)
{
	return rule->kind == RULE_SIGNAL || rule->quirk == QUIRK_FIBER_END;
}

SHARED_INLINE enum walk_outcome register_read(const struct unwind_registers *registers,
					      struct stack_memory *memory, uint64_t number,
					      uint64_t *ret)
{
	if (number >= REGISTER_COUNT)
		return WALK_UNSUPPORTED_RULE;
	*ret = registers->value[number];
	if (!(registers->known >> number & 1))
		return WALK_UNSUPPORTED_RULE;
	if ((registers->in_memory >> number & 1) && !stack_read(memory, *ret, ret))
		return WALK_UNREADABLE_STACK;
	return WALK_CONTINUES;
}

SHARED_INLINE enum walk_outcome step_find_cfa(const struct unwind_rule *rule,
					      const struct unwind_registers *registers,
					      struct stack_memory *memory, uint64_t *ret)
{
	uint64_t cfa, index = 0;
	enum walk_outcome outcome = register_read(registers, memory, rule->cfa_base, &cfa);
	if (outcome == WALK_CONTINUES && rule->cfa_scale)
		outcome = register_read(registers, SELDOM(memory), rule->cfa_index, &index);
	if (outcome != WALK_CONTINUES)
		return outcome;

	cfa += index * rule->cfa_scale + (uint64_t)(int64_t)rule->cfa_offset;
	if (rule->cfa_loaded && !stack_read(SELDOM(memory), cfa, &cfa))
		return WALK_UNREADABLE_STACK;
	*ret = cfa + (uint64_t)(int64_t)rule->cfa_addend;
	return quirk_check_cfa(rule, registers, SELDOM(memory), ret);
}

// Gives `caller` the register of one slot, without reading it from the stack.
SHARED_INLINE void step_restore(const struct unwind_rule *rule, unsigned slot, uint64_t cfa,
				const struct unwind_registers *callee, struct stack_memory *memory,
				struct unwind_registers *caller)
{
	unsigned number = slot_register(slot);
	uint64_t bit = 1ULL << number, base = cfa;

	if (rule->place[slot] == PLACE_SAME) {
		caller->value[number] = callee->value[number];
		caller->known |= callee->known & bit;
		caller->in_memory |= callee->in_memory & bit;
		return;
	}
	if (rule->place[slot] == PLACE_UNKNOWN ||
	    (rule->base[slot] != BASE_CFA &&
	     register_read(callee, memory, rule->base[slot], &base) != WALK_CONTINUES))
		return;

	caller->value[number] = base + (uint64_t)(int64_t)rule->offset[slot];
	caller->known |= bit;
	if (rule->place[slot] == PLACE_MEMORY)
		caller->in_memory |= bit;
}

SHARED_INLINE void step_leave_signal(const struct unwind_registers *callee,
				     struct unwind_registers *caller)
{
#pragma GCC unroll 64
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		caller->value[number] = callee->value[REGISTER_SP] + signal_frame_offset(number);
	caller->known = caller->in_memory = ALL_REGISTERS;
}

// Reads the two registers that every frame needs, and checks that the walk has moved.
SHARED_INLINE enum walk_outcome step_arrive(const struct unwind_registers *callee,
					    struct stack_memory *memory,
					    struct unwind_registers *caller)
{
	uint64_t pc, sp;
	enum walk_outcome outcome = register_read(
		caller, memory, caller->interrupted ? REGISTER_PC : REGISTER_RETURN_ADDRESS, &pc);
	if (outcome == WALK_CONTINUES)
		outcome = register_read(caller, SELDOM(memory), REGISTER_SP, &sp);
	if (outcome != WALK_CONTINUES)
		return outcome;

	// A program's very first instruction may come before its rules say that it is the root.
	// Ruby begins a fiber with a return address of zero, at the very top of its stack.
	if (!pc && (sp == callee->initial_sp || sp % STACK_TOP_ALIGNMENT == 0))
		return WALK_COMPLETE;

	caller->initial_sp = callee->initial_sp;
	// A call overwrites the link register, so only an interrupted frame still has its own.
	if (!caller->interrupted)
		caller->known &= ~(1ULL << REGISTER_RETURN_ADDRESS);
	caller->signature_bits = callee->signature_bits;
	caller->value[REGISTER_PC] = pc &= ~callee->signature_bits;
	caller->value[REGISTER_SP] = sp;
	caller->known |= 1ULL << REGISTER_PC;
	caller->in_memory &= ~(1ULL << REGISTER_PC | 1ULL << REGISTER_SP);
	caller->stack_switches = callee->stack_switches + (sp < callee->value[REGISTER_SP]);

	// Only an interrupted function can be without a frame, its return address in a register.
	bool stuck = sp == callee->value[REGISTER_SP] && !callee->interrupted;
	if (!pc || (pc & FRAME_EXACT) || stuck || caller->stack_switches > MAX_STACK_SWITCHES)
		return WALK_BAD_FRAME;
	return WALK_CONTINUES;
}

// Follows `rule` from the frame of `callee`. Fills in `caller` if the walk continues.
SHARED_INLINE enum walk_outcome unwind_step(const struct unwind_rule *rule,
					    const struct unwind_registers *callee,
					    struct stack_memory *memory,
					    struct unwind_registers *caller)
{
	uint8_t kind = rule->kind;
	caller->interrupted = kind == RULE_SIGNAL;
	if (kind == RULE_ROOT || (kind == RULE_CLONE && callee->value[REGISTER_RESULT] == 0))
		return WALK_COMPLETE;
	if (kind == RULE_UNSUPPORTED)
		return WALK_UNSUPPORTED_RULE;
	if (kind == RULE_NO_CFI || kind == RULE_NO_ROW)
		return WALK_NO_ROW;

	if (kind == RULE_SIGNAL) {
		step_leave_signal(callee, caller);
	} else {
		uint64_t cfa;
		enum walk_outcome outcome = step_find_cfa(rule, callee, memory, &cfa);
		if (outcome != WALK_CONTINUES)
			return outcome;

		caller->known = caller->in_memory = 0;
#pragma GCC unroll 64
		for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
			step_restore(rule, slot, cfa, callee, SELDOM(memory), caller);
		quirk_correct_caller(rule->quirk, callee, SELDOM(memory), caller);
	}
	return step_arrive(callee, memory, caller);
}
