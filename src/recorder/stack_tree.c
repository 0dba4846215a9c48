#include "recorder/stack_tree.h"

#define REMEMBERED_LIMIT (1 << 21)

struct first_child {
	uint32_t frame, id;
};

static uint32_t *place_of(struct stack_tree *tree, uint32_t parent, uint32_t frame)
{
	struct first_child *first =
		parent ? &tree->first_children.items[parent - tree->forgotten - 1] : NULL;
	if (!first || (first->id && first->frame != frame))
		return id_map_place(&tree->other_children, (uint64_t)parent << 32 | frame);
	first->frame = frame;
	return &first->id;
}

uint32_t stack_tree_push(struct stack_tree *tree, struct store *store, uint32_t parent,
			 uint32_t frame)
{
	uint32_t *id = place_of(tree, parent, frame);
	if (*id)
		return *id;
	*id = ++tree->last_id;
	array_push(&tree->first_children, (struct first_child){});
	STORE_QUEUED(store, "stack", { "parent_id", store_id(parent) },
		     { "frame_id", INTEGER(frame) });
	return tree->last_id;
}

void stack_tree_trim(struct stack_tree *tree)
{
	uint32_t last_id = tree->last_id;
	if (last_id - tree->forgotten <= REMEMBERED_LIMIT)
		return;
	stack_tree_clear(tree);
	tree->last_id = tree->forgotten = last_id;
}

void stack_tree_clear(struct stack_tree *tree)
{
	array_free(&tree->first_children);
	id_map_clear(&tree->other_children);
	tree->last_id = tree->forgotten = 0;
}
