#include "unit.h"

#include "unwind/plain_step.h"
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

static unsigned pick(unsigned *seed, unsigned count)
{
	return (unsigned)rand_r(seed) % count;
}

// A plain rule, as often as not with one byte changed.
static struct unwind_rule random_rule(unsigned *seed)
{
	struct unwind_rule rule =
		rule_for(pick(seed, 2) ? REGISTER_SP : REGISTER_FP, 8ULL * pick(seed, 40));
	for (unsigned slot = SLOT_FP; slot < SLOT_COUNT; slot++) {
		rule.place[slot] = (uint8_t)pick(seed, PLACE_VALUE);
		rule.base[slot] = BASE_CFA;
		rule.offset[slot] = -8 * (int32_t)pick(seed, 270);
	}
	size_t byte = pick(seed, 2 * sizeof(rule));
	bool is_flag = byte == offsetof(struct unwind_rule, recovered) ||
		       byte == offsetof(struct unwind_rule, cfa_loaded);
	if (byte < sizeof(rule))
		((uint8_t *)&rule)[byte] = (uint8_t)pick(seed, is_flag ? 2 : 8);
	return rule;
}

static void assert_same_registers(const struct unwind_registers *a,
				  const struct unwind_registers *b)
{
	assert_int_equal(a->known, b->known);
	assert_int_equal(a->in_memory & a->known, b->in_memory & b->known);
	assert_int_equal(a->interrupted, b->interrupted);
	assert_int_equal(a->stack_switches, b->stack_switches);
	for (unsigned number = 0; number < REGISTER_COUNT; number++)
		if (a->known >> number & 1)
			assert_int_equal(a->value[number], b->value[number]);
}

TEST(plain_step_agrees_with_the_full_one_or_declines)
{
	unsigned seed = 1, taken = 0;
	struct stack_memory memory = { 0 };
	for (unsigned i = 0; i < 1024; i++)
		memory.words[i] = pick(&seed, 20) ? STACK + 8ULL * pick(&seed, 1100)
						  : pick(&seed, 2) * FRAME_EXACT;

	for (unsigned walk = 0; walk < 20000; walk++) {
		struct unwind_registers full = leaf();
		full.signature_bits = 64ULL * pick(&seed, 2);
		full.value[REGISTER_FP] = STACK + 8ULL * pick(&seed, 100);
		for (enum walk_outcome outcome = WALK_CONTINUES; outcome == WALK_CONTINUES;) {
			struct unwind_rule rule = random_rule(&seed);
			struct unwind_registers before = full, quick = full;
			struct plain_rule plain;
			outcome = step(rule, &full, &memory);
			bool is_taken = plain_rule_make(&rule, &plain) &&
					plain_step(&plain, &quick, &memory);
			assert_true(!is_taken || outcome == WALK_CONTINUES);
			assert_same_registers(&quick, is_taken ? &full : &before);
			taken += is_taken;
		}
	}
	assert_true(taken > 10000);
}

RUN_TESTS(CASE(plain_step_agrees_with_the_full_one_or_declines),
	  CASE(saved_register_is_read_only_when_needed),
	  CASE(scratch_register_is_known_only_in_an_interrupted_frame),
	  CASE(signal_frame_restores_every_register),
	  CASE(frames_that_go_round_in_a_circle_end_the_walk),
	  CASE(zero_return_address_is_a_root_only_on_the_initial_stack),
	  CASE(signature_is_stripped_from_a_return_address),
	  CASE(clone_is_a_root_only_in_the_child), CASE(offset_too_large_for_a_rule_is_not_cut))
