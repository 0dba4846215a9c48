// The input is registers, a few rules, and a stack. Every walk must end, and soon.
#include "unwind/step.h"
#include "fuzz.h"

#define STACK_ADDRESS 0x1000
#define RULE_COUNT 4

struct stack_memory {
	struct cursor bytes;
};

static bool stack_read(struct stack_memory *memory, uint64_t address, uint64_t *ret)
{
	struct cursor word = memory->bytes;
	cursor_split(&word, address - STACK_ADDRESS);
	*ret = cursor_unsigned(&word, sizeof(*ret));
	return !word.failed;
}

// Offsets are short, so that most lead into the stack. The largest stand for the extremes.
static int32_t read_offset(struct cursor *input)
{
	int8_t words = (int8_t)cursor_byte(input);
	return words == INT8_MAX ? INT32_MAX : words == INT8_MIN ? INT32_MIN : words * 8;
}

static struct unwind_rule read_rule(struct cursor *input)
{
	struct unwind_rule rule = { 0 };
	uint8_t *const fields[] = { &rule.kind, &rule.cfa_base, &rule.cfa_index, &rule.cfa_scale,
				    &rule.quirk };
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		*fields[i] = cursor_byte(input);
	rule.cfa_loaded = cursor_byte(input) & 1;
	rule.cfa_offset = read_offset(input);
	rule.cfa_addend = read_offset(input);
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		rule.place[slot] = cursor_byte(input);
		rule.base[slot] = (uint8_t)~cursor_byte(input);
		rule.offset[slot] = read_offset(input);
	}
	return rule;
}

FUZZ_TARGET
{
	struct unwind_registers callee = { .known = ALL_REGISTERS, .interrupted = true };
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		callee.value[number] = STACK_ADDRESS + 8 * cursor_signed(&input, 1);
	callee.initial_sp = STACK_ADDRESS + 8 * cursor_signed(&input, 1);
	struct unwind_rule rules[RULE_COUNT];
	for (size_t i = 0; i < RULE_COUNT; i++)
		rules[i] = read_rule(&input);

	for (unsigned depth = 0; depth < WALK_MAX_DEPTH; depth++) {
		struct unwind_registers caller = { 0 };
		const struct unwind_rule *rule = &rules[callee.value[REGISTER_PC] / 8 % RULE_COUNT];
		if (unwind_step(rule, &callee, &(struct stack_memory){ input }, &caller) !=
		    WALK_CONTINUES)
			return;
		uint64_t pc = caller.value[REGISTER_PC], sp = caller.value[REGISTER_SP];
		assert(pc && !(pc & FRAME_EXACT));
		assert(sp != callee.value[REGISTER_SP] || callee.interrupted);
		assert(sp >= callee.value[REGISTER_SP] ||
		       caller.stack_switches > callee.stack_switches);
		assert(caller.stack_switches <= MAX_STACK_SWITCHES);
		callee = caller;
	}
}
