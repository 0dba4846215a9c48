#include "capture/probes/held_stacks.h"

#include "base/memory.h"

const struct held_stack *held_stacks_find(struct held_stacks *stacks, uint64_t id)
{
	return hmgetp_null(stacks->by_id, id);
}

void held_stacks_drop(struct held_stacks *stacks, uint64_t id)
{
	struct held_stack *stack = hmgetp_null(stacks->by_id, id);
	if (!stack)
		return;
	address_space_release(stack->space);
	arrfree(stack->frames);
	(void)hmdel(stacks->by_id, id);
}

void held_stacks_deinit(struct held_stacks *stacks)
{
	while (hmlen(stacks->by_id))
		held_stacks_drop(stacks, stacks->by_id[0].key);
	hmfree(stacks->by_id);
}

static int oldest_first(const void *left, const void *right)
{
	const struct held_stack *a = left, *b = right;
	return COMPARE(a->arrival, b->arrival);
}

static void drop_older_half(struct held_stacks *stacks)
{
	OWNED_ARRAY struct held_stack *by_age = NULL;
	map_each(stack, stacks->by_id)
		arrput(by_age, *stack);
	array_sort(by_age, oldest_first);
	for (size_t i = 0; i < arrlenu(by_age) / 2; i++)
		held_stacks_drop(stacks, by_age[i].key);
}

void held_stacks_add(struct held_stacks *stacks, uint64_t id, const struct sample *sample)
{
	if (hmlenu(stacks->by_id) >= 2 * stacks->awaited_limit)
		drop_older_half(stacks);
	struct held_stack stack = { id, stacks->arrivals++, address_space_hold(sample->space), NULL,
				    sample->outcome };
	for (uint32_t i = 0; i < sample->user_depth; i++)
		arrput(stack.frames, sample->user_frames[i]);
	hmputs(stacks->by_id, stack);
}
