#include "analysis/call_tree.h"

#include "base/memory.h"
#include "base/text.h"

struct call_edge {
	uint64_t key; // a node and a label or a stack
	uint32_t value; // a node
};

struct builder {
	const struct profile *profile;
	struct call_tree *tree;
	MAP(struct call_edge) stacks; // where a stack ends, when it starts from a given node
};

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, struct label label)
{
	size_t number = map_intern(&tree->labels, label);

	uint64_t key = (uint64_t)parent << 32 | (uint64_t)number;
	uint32_t node = map_get(&tree->edges, key);
	if (!node) {
		node = (uint32_t)tree->nodes.count;
		uint32_t depth = node ? tree->nodes.items[parent].depth + 1 : 0;
		array_push(&tree->nodes, (struct call_node){ .label = (uint32_t)number,
							     .parent = parent,
							     .depth = depth });
		map_set(&tree->edges, key, node);
	}
	return node;
}

enum label_kind label_kind_of(const struct profile *profile, const struct profile_frame *frame,
			      size_t inline_depth)
{
	static const enum label_kind kinds[] = {
		[CODE_USER] = LABEL_USER,
		[CODE_KERNEL] = LABEL_KERNEL,
		[CODE_JIT] = LABEL_JIT,
		[CODE_MARK] = LABEL_MARK,
	};
	return inline_depth || frame->is_inlined
		       ? LABEL_INLINED
		       : kinds[profile->objects.items[frame->object].kind];
}

static uint32_t add_frame(struct builder *builder, uint32_t node, const struct profile_frame *frame)
{
	const struct profile_object *object = &builder->profile->objects.items[frame->object];
	array_each(line, frame->lines) {
		enum label_kind kind =
			label_kind_of(builder->profile, frame, (size_t)(line - frame->lines.items));
		node = call_tree_child(builder->tree, node,
				       (struct label){ line->function, object->name, kind });
		builder->tree->nodes.items[node].line =
			builder->tree->nodes.items[node].line ?: line;
	}
	return node;
}

// Only the part of a stack that has not been seen before is walked.
static uint32_t add_stack(struct builder *builder, uint32_t start, uint32_t stack)
{
	const struct profile *profile = builder->profile;
	uint64_t from = (uint64_t)start << 32;
	OWNED_ARRAY ARRAY(uint32_t) unseen = { 0 };
	uint32_t node = 0;
	for (; stack && !(node = map_get(&builder->stacks, from | stack));
	     stack = profile->stacks.items[stack].parent)
		array_push(&unseen, stack);

	node = node ?: start;
	while (unseen.count) {
		stack = array_pop(&unseen);
		node = add_frame(builder, node,
				 &profile->frames.items[profile->stacks.items[stack].frame]);
		map_set(&builder->stacks, from | stack, node);
	}
	return node;
}

static int compare_backwards(const void *left, const void *right, void *context)
{
	const struct label *a = call_tree_label(context, *(const uint32_t *)left);
	const struct label *b = call_tree_label(context, *(const uint32_t *)right);
	return strcmp(b->name, a->name) ?: COMPARE(b->kind, a->kind) ?: strcmp(b->object, a->object);
}

void call_tree_finish(struct call_tree *tree)
{
	array_each(node, tree->nodes) {
		node->total = node->self;
		node->first_child = 0;
	}
	size_t count = tree->nodes.count - 1;
	OWNED(free) uint32_t *order = memory_zeroed(count, sizeof(*order));
	for (size_t i = count; i > 0; i--) {
		tree->nodes.items[tree->nodes.items[i].parent].total += tree->nodes.items[i].total;
		order[i - 1] = (uint32_t)i;
	}
	qsort_r(order, count, sizeof(*order), compare_backwards, tree);
	for (size_t i = 0; i < count; i++) {
		struct call_node *node = &tree->nodes.items[order[i]],
				 *parent = &tree->nodes.items[node->parent];
		node->next_sibling = parent->first_child;
		parent->first_child = order[i];
	}
}

struct call_tree *call_tree_create_empty(void)
{
	struct call_tree *tree = NEW(struct call_tree);
	call_tree_child(tree, 0, (struct label){ "all", "", LABEL_ALL });
	return tree;
}

static int commonest_first(const void *left, const void *right)
{
	const struct profile_entry *a = *(const struct profile_entry *const *)left,
				   *b = *(const struct profile_entry *const *)right;
	return COMPARE(b->samples, a->samples) ?: COMPARE(a, b);
}

struct call_tree *call_tree_create(const struct profile *profile)
{
	struct call_tree *tree = call_tree_create_empty();
	struct builder builder = { .profile = profile, .tree = tree };
	tree->counts_sites = !profile->metric.is_sampled;
	tree->ends_in_callee = profile->metric.ends_in_callee;
	OWNED_ARRAY ARRAY(const struct profile_entry *) order = { 0 };
	map_each(entry, profile->entries) {
		array_push(&order, entry);
		array_push(&tree->entry_nodes, 0);
	}
	array_sort(&order, commonest_first);

	array_each(each, order) {
		const struct profile_entry *entry = *each;
		const struct profile_outcome *outcome =
			&profile->outcomes.items[entry->key.outcome];
		uint32_t node =
			call_tree_child(tree, 0,
					(struct label){ profile->strings.items[entry->key.program],
							"", LABEL_PROGRAM });
		if (outcome->class == STACK_INCOMPLETE)
			node = call_tree_child(
				tree, node, (struct label){ outcome->name, "", LABEL_INCOMPLETE });
		node = tree->entry_nodes.items[entry - profile->entries.items] =
			add_stack(&builder, node, entry->key.stack);
		tree->nodes.items[node].self +=
			metric_measure(&profile->metric, entry->samples, entry->weight);
	}
	map_free(&builder.stacks);
	call_tree_finish(tree);
	return tree;
}

void call_tree_destroy(struct call_tree *tree)
{
	if (!tree)
		return;
	map_free(&tree->labels);
	map_free(&tree->edges);
	array_free(&tree->entry_nodes);
	array_free(&tree->nodes);
	free(tree);
}

uint32_t call_tree_next(const struct call_tree *tree, uint32_t node)
{
	if (tree->nodes.items[node].first_child)
		return tree->nodes.items[node].first_child;
	while (node && !tree->nodes.items[node].next_sibling)
		node = tree->nodes.items[node].parent;
	return tree->nodes.items[node].next_sibling;
}

const char *label_kind_name(enum label_kind kind)
{
	static const char *const names[] = {
		[LABEL_ALL] = "all",
		[LABEL_PROGRAM] = "program",
		[LABEL_INCOMPLETE] = "incomplete",
		[LABEL_MARK] = "mark",
		[LABEL_USER] = "user",
		[LABEL_INLINED] = "inlined",
		[LABEL_KERNEL] = "kernel",
		[LABEL_JIT] = "jit",
	};
	return names[kind];
}

char *label_text(const struct label *label)
{
	OWNED(free) char *name = text_printable(label->name);
	return label->kind == LABEL_INCOMPLETE ? string_format(INCOMPLETE_MARK, name) : TAKE(name);
}
