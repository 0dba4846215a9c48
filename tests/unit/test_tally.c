// How top keeps its samples in bounded memory.
#include "unit.h"

#include "base/memory.h"
#include "top/tally.h"

static void add_sample(struct tally *tally, char *program)
{
	struct process process = { .id = 1, .name = program };
	struct thread thread = { .process = &process };
	tally_add_sample(tally, NULL,
			 &(struct sample){ .thread = &thread, .outcome = WALK_COMPLETE });
}

TEST(merging_rare_stacks_keeps_every_sample)
{
	const unsigned rounds = 120000;
	struct tally *tally = tally_create();
	for (unsigned i = 0; i < rounds; i++) {
		OWNED(free) char *rare = string_format("rare%u", i);
		add_sample(tally, rare);
		add_sample(tally, "common");
	}

	uint64_t all = 0, common = 0;
	assert_in_range(tally->stacks.count, 2, rounds / 2);
	map_each(stack, tally->stacks) {
		assert_ptr_equal(map_find(&tally->stacks, stack->key), stack);
		all += stack->samples;
		if (strcmp(call_tree_label(tally->tree, (uint32_t)stack->key.node)->name,
			   "common") == 0)
			common += stack->samples;
	}
	assert_int_equal(all, 2 * rounds);
	assert_int_equal(common, rounds);
	tally_destroy(tally);
}

RUN_TESTS(CASE(merging_rare_stacks_keeps_every_sample))
