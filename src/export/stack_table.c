#include "export/stack_table.h"

#include "base/memory.h"

DEFINE_MAP(index_map, PAIR(uint64_t, uint32_t));

struct builder {
	const struct profile *profile;
	struct stack_table table;
	uint32_t *first_frames; // by the profile's frames; 0 until one is added
	struct index_map named_frames; // from a kind and the index of a program or an outcome
	struct index_map roots; // from a stack and a named frame
	struct index_map ends; // from a root and a stack of the profile
};

static uint64_t pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static uint32_t push(struct builder *builder, uint32_t parent, uint32_t frame)
{
	array_push(&builder->table.stacks, (struct profile_stack){ parent, frame });
	return (uint32_t)builder->table.stacks.count - 1;
}

static uint32_t add_name(struct builder *builder, uint32_t parent, enum label_kind kind,
			 uint32_t index, const char *name)
{
	uint32_t frame = map_get(&builder->named_frames, pair(kind, index));
	if (!frame) {
		frame = (uint32_t)builder->table.frames.count;
		array_push(&builder->table.frames,
			   (struct table_frame){ .kind = kind, .line = { name, "", 0 } });
		map_set(&builder->named_frames, pair(kind, index), frame);
	}
	uint32_t stack = map_get(&builder->roots, pair(parent, frame));
	if (!stack) {
		stack = push(builder, parent, frame);
		map_set(&builder->roots, pair(parent, frame), stack);
	}
	return stack;
}

static uint32_t add_frame(struct builder *builder, uint32_t stack, uint32_t index)
{
	const struct profile_frame *frame = &builder->profile->frames.items[index];
	if (!builder->first_frames[index]) {
		builder->first_frames[index] = (uint32_t)builder->table.frames.count;
		for (uint32_t depth = 0; depth < frame->lines.count; depth++) {
			struct table_frame added = { label_kind_of(builder->profile, frame, depth),
						     frame->lines.items[depth], frame->object,
						     depth, frame->file_offset };
			array_push(&builder->table.frames, added);
		}
	}
	for (uint32_t depth = 0; depth < frame->lines.count; depth++)
		stack = push(builder, stack, builder->first_frames[index] + depth);
	return stack;
}

static uint32_t add_stack(struct builder *builder, uint32_t root, uint32_t stack)
{
	const struct profile_stack *stacks = builder->profile->stacks.items;
	OWNED_ARRAY ARRAY(uint32_t) unseen = { 0 };
	uint32_t end = 0;
	for (; stack && !(end = map_get(&builder->ends, pair(root, stack)));
	     stack = stacks[stack].parent)
		array_push(&unseen, stack);

	end = end ?: root;
	while (unseen.count) {
		stack = array_pop(&unseen);
		end = add_frame(builder, end, stacks[stack].frame);
		map_set(&builder->ends, pair(root, stack), end);
	}
	return end;
}

struct stack_table stack_table_build(const struct profile *profile, const struct timeline *timeline)
{
	OWNED(free)
	uint32_t *first_frames = memory_zeroed(profile->frames.count, sizeof(uint32_t));
	struct builder builder = { .profile = profile, .first_frames = first_frames };
	array_push(&builder.table.frames, (struct table_frame){ .line = { "", "", 0 } });
	push(&builder, 0, 0);

	map_each(entry, profile->entries) {
		struct profile_key key = entry->key;
		const struct profile_outcome *outcome = &profile->outcomes.items[key.outcome];
		uint32_t root = add_name(&builder, 0, LABEL_PROGRAM, key.program,
					 profile->strings.items[key.program]);
		if (outcome->class == STACK_INCOMPLETE)
			root = add_name(&builder, root, LABEL_INCOMPLETE, key.outcome,
					outcome->name);
		uint32_t stack = add_stack(&builder, root, key.stack);
		array_push(&builder.table.entry_stacks, stack);
	}
	array_each(call, timeline->calls) {
		uint32_t stack = add_stack(&builder, 0, call->stack);
		array_push(&builder.table.call_stacks, stack);
	}
	map_free(&builder.named_frames);
	map_free(&builder.roots);
	map_free(&builder.ends);
	return builder.table;
}

void stack_table_deinit(struct stack_table *table)
{
	array_free(&table->frames);
	array_free(&table->stacks);
	array_free(&table->entry_stacks);
	array_free(&table->call_stacks);
}

char *table_frame_name(const struct table_frame *frame)
{
	return label_text(&(struct label){ frame->line.function, "", frame->kind });
}
