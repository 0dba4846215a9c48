#include "unit.h"

#include "unwind/step.h"
#include "unwind/symbolic.h"

#define STACK 0x1000

struct stack_memory {
	uint64_t words[1024];
	unsigned reads;
};

static bool stack_read(struct stack_memory *memory, uint64_t address, uint64_t *ret)
{
	if (address - STACK >= sizeof(memory->words))
		return false;
	memory->reads++;
	*ret = memory->words[(address - STACK) / 8];
	return true;
}

// A frame whose CFA is `offset` from register `base`, with the frame pointer saved in it.
static struct unwind_rule rule_for(unsigned base, uint64_t offset)
{
	struct symbolic cfa = symbolic_register(base, offset), slots[SLOT_COUNT];
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++)
		slots[slot] = slot_register(slot) == REGISTER_FP
				      ? symbolic_load(symbolic_cfa(-16ULL))
				      : symbolic_register(slot_register(slot), 0);
	slots[SLOT_RETURN_ADDRESS] = symbolic_load(symbolic_cfa(-8ULL));
	slots[SLOT_SP] = symbolic_cfa(0);
	return rule_from_symbolic(&cfa, slots);
}

static enum walk_outcome step(struct unwind_rule rule, struct unwind_registers *registers,
			      struct stack_memory *memory)
{
	struct unwind_registers callee = *registers;
	return unwind_step(&rule, &callee, memory, registers);
}

static struct unwind_registers leaf(void)
{
	return (struct unwind_registers){ .value[REGISTER_SP] = STACK,
					  .known = ALL_REGISTERS,
					  .interrupted = true };
}

TEST(saved_register_is_read_only_when_needed)
{
	struct stack_memory memory = { .words = { STACK + 32, 0x111, 0, 0, 0, 0x222 } };
	struct unwind_registers registers = leaf();
	assert_int_equal(step(rule_for(REGISTER_SP, 16), &registers, &memory), WALK_CONTINUES);
	assert_int_equal(registers_frame(&registers), 0x111);
	assert_int_equal(memory.reads, 1);

	assert_int_equal(step(rule_for(REGISTER_FP, 16), &registers, &memory), WALK_CONTINUES);
	assert_int_equal(registers_frame(&registers), 0x222);
	assert_int_equal(registers.value[REGISTER_SP], STACK + 48);
}

TEST(scratch_register_is_known_only_in_an_interrupted_frame)
{
	struct stack_memory memory = { .words = { 0, 0x111, 0, 0x222 } };
	struct unwind_registers registers = leaf();
	registers.value[REGISTER_RESULT] = STACK;
	assert_int_equal(step(rule_for(REGISTER_RESULT, 16), &registers, &memory), WALK_CONTINUES);
	assert_int_equal(step(rule_for(REGISTER_RESULT, 32), &registers, &memory),
			 WALK_UNSUPPORTED_RULE);
}

TEST(signal_frame_restores_every_register)
{
	struct stack_memory memory = { 0 };
	struct unwind_registers registers = leaf();
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		memory.words[signal_frame_offset(number) / 8] = 100 + number;

	assert_int_equal(step((struct unwind_rule){ .kind = RULE_SIGNAL }, &registers, &memory),
			 WALK_CONTINUES);
	assert_int_equal(frame_instruction(registers_frame(&registers)), 100 + REGISTER_PC);
	for (unsigned number = 0; number < REGISTER_COUNT; number++) {
		uint64_t value = 0;
		assert_int_equal(register_read(&registers, &memory, number, &value),
				 WALK_CONTINUES);
		assert_int_equal(value, 100 + number);
	}
}

TEST(frames_that_go_round_in_a_circle_end_the_walk)
{
	struct stack_memory memory = { .words = { STACK + 16, 0x111, STACK, 0x222 } };
	struct unwind_registers registers = leaf();
	registers.value[REGISTER_FP] = STACK;
	enum walk_outcome outcome;
	unsigned steps = 0;
	while ((outcome = step(rule_for(REGISTER_FP, 16), &registers, &memory)) == WALK_CONTINUES)
		assert_true(++steps < 100);
	assert_int_equal(outcome, WALK_BAD_FRAME);
}

TEST(zero_return_address_is_a_root_only_on_the_initial_stack)
{
	struct stack_memory memory = { 0 };
	struct unwind_registers first = leaf(), other = leaf();
	first.initial_sp = STACK + 16;
	assert_int_equal(step(rule_for(REGISTER_SP, 16), &first, &memory), WALK_COMPLETE);
	assert_int_equal(step(rule_for(REGISTER_SP, 16), &other, &memory), WALK_BAD_FRAME);
}

TEST(signature_is_stripped_from_a_return_address)
{
	struct stack_memory memory = { .words = { 0, 0x0042000000000111 } };
	struct unwind_registers registers = leaf();
	registers.signature_bits = ~0ULL << 48;
	assert_int_equal(step(rule_for(REGISTER_SP, 16), &registers, &memory), WALK_CONTINUES);
	assert_int_equal(registers_frame(&registers), 0x111);
}

TEST(clone_is_a_root_only_in_the_child)
{
	struct stack_memory memory = { .words = { 0, 0x111 } };
	struct unwind_registers child = leaf(), parent = leaf();
	struct unwind_rule rule = rule_for(REGISTER_SP, 16);
	rule.kind = RULE_CLONE;
	parent.value[REGISTER_RESULT] = 4321;
	assert_int_equal(step(rule, &child, &memory), WALK_COMPLETE);
	assert_int_equal(step(rule, &parent, &memory), WALK_CONTINUES);
}

TEST(offset_too_large_for_a_rule_is_not_cut)
{
	assert_int_equal(rule_for(REGISTER_SP, INT32_MAX).cfa_offset, INT32_MAX);
	assert_int_equal(rule_for(REGISTER_SP, 1ULL << 32 | 16).kind, RULE_UNSUPPORTED);
}

RUN_TESTS(CASE(saved_register_is_read_only_when_needed),
	  CASE(scratch_register_is_known_only_in_an_interrupted_frame),
	  CASE(signal_frame_restores_every_register),
	  CASE(frames_that_go_round_in_a_circle_end_the_walk),
	  CASE(zero_return_address_is_a_root_only_on_the_initial_stack),
	  CASE(signature_is_stripped_from_a_return_address),
	  CASE(clone_is_a_root_only_in_the_child), CASE(offset_too_large_for_a_rule_is_not_cut))
