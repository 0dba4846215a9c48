// The steps that a spec is compiled to.
#include "probe/code/arch.h"
#include "probe/probes.h"
#include "unit.h"

TEST(the_example_in_plan_h_is_what_its_spec_becomes)
{
	const char *spec = "syscall:read:buf,ret", *condition = "fd == 3";
	struct ember_capture_options options = {
		.probes = &spec, .probe_count = 1, .conditions = &condition, .condition_count = 1
	};
	OWNED(probes_destroy) struct probes *probes = NULL;
	assert_null(probes_create(&options, false, &probes));

	const uint8_t *arguments = arch_conventions.syscall_registers;
	const struct step expected[] = {
		{ .kind = STEP_REGISTER, .size = arguments[0] },
		{ .kind = STEP_BITS, .size = 32 },
		{ .kind = STEP_COMPARE, .size = ORDER_EQUAL, .operand = 3 },
		{ .kind = STEP_END },

		{ .kind = STEP_REGISTER, .size = arguments[2] },
		{ .kind = STEP_LENGTH },
		{ .kind = STEP_REGISTER, .size = arguments[1] },
		{ .kind = STEP_DEFER },
		{ .kind = STEP_CHECK_RESULT, .flag = true },
		{ .kind = STEP_BUFFER, .size = 4096 },
		{ .kind = STEP_END },

		{ .kind = STEP_DEFER },
		{ .kind = STEP_REGISTER, .size = REGISTER_RESULT },
		{ .kind = STEP_END, .size = 8, .flag = true },
	};
	assert_int_equal(probes->tables.steps.count, COUNT_OF(expected));
	assert_memory_equal(probes->tables.steps.items, expected, sizeof(expected));

	const struct plan *plan = &probes->all.items[0]->plan;
	const uint32_t first_steps[] = { 0, 4, 11 };
	assert_int_equal(plan->fetch_count, 3);
	assert_int_equal(plan->condition_count, 1);
	assert_memory_equal(plan->first_steps, first_steps, sizeof(first_steps));
	assert_true(plan->reports_return && !plan->filters_at_return);
}

RUN_TESTS(CASE(the_example_in_plan_h_is_what_its_spec_becomes))
