#include "analysis/call_tree.h"

#include "base/memory.h"
#include "base/text.h"

struct call_edge {
	uint64_t key; // a node and a label or a stack
	uint32_t value; // a node
};

// The node at which a stack ends, when it starts from a given node.
struct stack_end {
	uint32_t start, node;
};

struct builder {
	const struct profile *profile;
	struct call_tree *tree;
	// Most stacks are of one program, so only a stack's further starts need the map.
	struct stack_end *first_ends; // by stack
	MAP(struct call_edge) other_ends;
	// The labels of each frame that has been met: a count, and then their numbers.
	struct u32_array labels;
	uint32_t *frame_labels; // by frame: one more than its position there, or 0
	struct u32_array unseen; // scratch memory for add_stack()
};

static void builder_deinit(struct builder *builder)
{
	free(builder->first_ends);
	map_free(&builder->other_ends);
	array_free(&builder->labels);
	free(builder->frame_labels);
	array_free(&builder->unseen);
}

static uint32_t add_node(struct call_tree *tree, uint32_t parent, uint32_t label)
{
	uint32_t node = (uint32_t)tree->nodes.count;
	struct call_node added = { .label = label, .parent = parent, .origin = node };
	if (node)
		added.depth = tree->nodes.items[parent].depth + 1;
	if (parent && tree->labels.items[label].key.kind != LABEL_JIT)
		added.origin = tree->nodes.items[parent].origin;
	array_push(&tree->nodes, added);
	return node;
}

// The new part of a stack is added in one go, so most nodes directly follow their parent. Those are
// found without the map, in which nearly every lookup would miss the cache.
static uint32_t obtain_child(struct call_tree *tree, uint32_t parent, uint32_t label)
{
	if (parent + 1 == tree->nodes.count)
		return add_node(tree, parent, label);
	const struct call_node *next = &tree->nodes.items[parent + 1];
	if (next->parent == parent && next->label == label)
		return parent + 1;
	struct call_edge *edge = map_obtain(&tree->edges, (uint64_t)parent << 32 | label);
	return edge->value = edge->value ?: add_node(tree, parent, label);
}

uint32_t call_tree_child(struct call_tree *tree, uint32_t parent, struct label label)
{
	return obtain_child(tree, parent, (uint32_t)map_intern(&tree->labels, label));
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

// Gives the count of the frame's labels, which their numbers follow.
static const uint32_t *labels_of_frame(struct builder *builder, uint32_t id)
{
	if (builder->frame_labels[id])
		return &builder->labels.items[builder->frame_labels[id] - 1];

	const struct profile *profile = builder->profile;
	const struct profile_frame *frame = &profile->frames.items[id];
	builder->frame_labels[id] = (uint32_t)builder->labels.count + 1;
	uint32_t *labels = array_extend(&builder->labels, frame->lines.count + 1);
	labels[0] = (uint32_t)frame->lines.count;
	for (size_t depth = 0; depth < frame->lines.count; depth++) {
		struct label label = { frame->lines.items[depth].function,
				       profile->objects.items[frame->object].name,
				       label_kind_of(profile, frame, depth) };
		labels[depth + 1] = (uint32_t)map_intern(&builder->tree->labels, label);
	}
	return labels;
}

// Gives a file to each node that has none yet.
static void fill_files(struct call_tree *tree, const char *file)
{
	while (tree->counts_sites && tree->files.count < tree->nodes.count)
		array_push(&tree->files, file);
}

static uint32_t add_frame(struct builder *builder, uint32_t node, uint32_t frame)
{
	struct call_tree *tree = builder->tree;
	const uint32_t *labels = labels_of_frame(builder, frame);
	for (uint32_t depth = 0; depth < labels[0]; depth++) {
		node = obtain_child(tree, node, labels[depth + 1]);
		if (tree->counts_sites)
			fill_files(tree,
				   builder->profile->frames.items[frame].lines.items[depth].file);
	}
	return node;
}

static uint32_t find_end(const struct builder *builder, uint32_t start, uint32_t stack)
{
	struct stack_end first = builder->first_ends[stack];
	return !first.node || first.start == start
		       ? first.node
		       : map_get(&builder->other_ends, (uint64_t)start << 32 | stack);
}

// Only the part of a stack that has not been seen before is walked.
static uint32_t add_stack(struct builder *builder, uint32_t start, uint32_t stack)
{
	const struct profile_stack *stacks = builder->profile->stacks.items;
	uint32_t node = 0;
	for (; stack && !(node = find_end(builder, start, stack)); stack = stacks[stack].parent)
		array_push(&builder->unseen, stack);

	node = node ?: start;
	while (builder->unseen.count) {
		stack = array_pop(&builder->unseen);
		node = add_frame(builder, node, stacks[stack].frame);
		if (builder->first_ends[stack].node)
			map_set(&builder->other_ends, (uint64_t)start << 32 | stack, node);
		else
			builder->first_ends[stack] = (struct stack_end){ start, node };
	}
	return node;
}

static int compare_backwards(const void *left, const void *right, void *context)
{
	uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
	const struct label *a = call_tree_label(context, first),
			   *b = call_tree_label(context, second);
	return strcmp(b->name, a->name) ?: COMPARE(b->kind, a->kind) ?: strcmp(b->object, a->object) ?: COMPARE(first, second);
}

static void link_child(struct call_node *nodes, uint32_t child)
{
	nodes[child].next_sibling = nodes[nodes[child].parent].first_child;
	nodes[nodes[child].parent].first_child = child;
}

static void sort_children(struct call_tree *tree, struct call_node *parent, struct u32_array *order)
{
	struct call_node *nodes = tree->nodes.items;
	array_clear(order);
	for (uint32_t child = parent->first_child; child; child = nodes[child].next_sibling)
		array_push(order, child);
	if (order->count < 2)
		return;
	qsort_r(order->items, order->count, sizeof(*order->items), compare_backwards, tree);
	parent->first_child = 0;
	array_each(child, *order)
		link_child(nodes, *child);
}

void call_tree_finish(struct call_tree *tree)
{
	array_each(node, tree->nodes) {
		node->total = node->self;
		node->first_child = 0;
	}
	// Going backwards, a node has all of its children by the time that it is reached.
	struct call_node *nodes = tree->nodes.items;
	OWNED_ARRAY struct u32_array order = { 0 };
	for (uint32_t node = (uint32_t)tree->nodes.count; node-- > 0;) {
		sort_children(tree, &nodes[node], &order);
		if (node) {
			nodes[nodes[node].parent].total += nodes[node].total;
			link_child(nodes, node);
		}
	}
}

struct call_tree *call_tree_create_empty(void)
{
	struct call_tree *tree = NEW(struct call_tree);
	struct label all = { "all", "", LABEL_ALL };
	add_node(tree, 0, (uint32_t)map_intern(&tree->labels, all));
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
	CLEANUP(builder_deinit)
	struct builder builder = {
		.profile = profile,
		.tree = tree,
		.first_ends = memory_zeroed(profile->stacks.count, sizeof(struct stack_end)),
		.frame_labels = memory_zeroed(profile->frames.count, sizeof(uint32_t)),
	};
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
		fill_files(tree, "");
		node = tree->entry_nodes.items[entry - profile->entries.items] =
			add_stack(&builder, node, entry->key.stack);
		tree->nodes.items[node].self +=
			metric_measure(&profile->metric, entry->samples, entry->weight);
	}
	map_free(&tree->edges);
	call_tree_finish(tree);
	return tree;
}

void call_tree_destroy(struct call_tree *tree)
{
	if (!tree)
		return;
	map_free(&tree->labels);
	map_free(&tree->edges);
	array_free(&tree->files);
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
