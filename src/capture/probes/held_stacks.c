#include "capture/probes/held_stacks.h"

#include "base/memory.h"

const struct held_stack *held_stacks_find(struct held_stacks *stacks, uint64_t id)
{
	return map_find(&stacks->by_id, id);
}

void held_stacks_drop(struct held_stacks *stacks, uint64_t id)
{
	struct held_stack *stack = map_find(&stacks->by_id, id);
	if (!stack)
		return;
	address_space_release(stack->space);
	array_free(&stack->frames);
	map_remove(&stacks->by_id, id);
}

void held_stacks_deinit(struct held_stacks *stacks)
{
	while (stacks->by_id.count)
		held_stacks_drop(stacks, stacks->by_id.items[0].key);
	map_free(&stacks->by_id);
}

static int oldest_first(const void *left, const void *right)
{
	const struct held_stack *a = left, *b = right;
	return COMPARE(a->arrival, b->arrival);
}

static void drop_older_half(struct held_stacks *stacks)
{
	OWNED_ARRAY ARRAY(struct held_stack) by_age = { 0 };
	map_each(stack, stacks->by_id)
		array_push(&by_age, *stack);
	array_sort(&by_age, oldest_first);
	for (size_t i = 0; i < by_age.count / 2; i++)
		held_stacks_drop(stacks, by_age.items[i].key);
}

void held_stacks_add(struct held_stacks *stacks, uint64_t id, const struct sample *sample)
{
	if (stacks->by_id.count >= 2 * stacks->awaited_limit)
		drop_older_half(stacks);
	struct held_stack stack = {
		id, stacks->arrivals++, address_space_hold(sample->space), { 0 }, sample->outcome
	};
	for (uint32_t i = 0; i < sample->user_depth; i++)
		array_push(&stack.frames, sample->user_frames[i]);
	map_put(&stacks->by_id, stack);
}
