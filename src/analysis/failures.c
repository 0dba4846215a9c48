#include "analysis/failures.h"

#include "analysis/labels.h"
#include "base/memory.h"

// What is worked out for each process.
struct fate {
	uint32_t last_child; // the last to end before it did
	uint32_t top; // the highest ancestor that failed because this one did, or itself
	bool has_failed_child;
	bool is_shell;
};

struct root_cause {
	uint32_t id;
	bool failed_the_command, has_crashed;
	int64_t chain_end_ns, end_ns;
};

// A script's status is that of its last command, and it may have expected earlier ones to fail.
// Any other program, such as make, may finish the rest of its work before it gives up.
static bool caused_parent_to_fail(const struct process_tree *tree, const struct fate *fates,
				  uint32_t id)
{
	const struct process_node *child = &tree->nodes.items[id],
				  *parent = &tree->nodes.items[child->parent];
	return child->is_selected && process_has_failed(child) && parent->exit_code &&
	       child->end_ns <= parent->end_ns &&
	       (fates[child->parent].last_child == id || !fates[child->parent].is_shell);
}

static struct fate *find_fates(const struct process_tree *tree)
{
	const struct process_node *nodes = tree->nodes.items;
	struct fate *fates = memory_zeroed(tree->nodes.count, sizeof(*fates));
	for (uint32_t id = 1; id < tree->nodes.count; id++) {
		struct fate *parent = &fates[nodes[id].parent];
		if (nodes[id].is_selected && nodes[id].end_ns <= nodes[nodes[id].parent].end_ns &&
		    (!parent->last_child || nodes[id].end_ns >= nodes[parent->last_child].end_ns))
			parent->last_child = id;
		fates[id].is_shell =
			nodes[id].exit_code && nodes[id].child_count && process_is_shell(tree, id);
	}
	for (uint32_t id = 1; id < tree->nodes.count; id++) {
		bool is_cause = caused_parent_to_fail(tree, fates, id);
		fates[id].top = is_cause ? fates[nodes[id].parent].top : id;
		fates[nodes[id].parent].has_failed_child |= is_cause;
	}
	return fates;
}

static int gravest_first(const void *left, const void *right)
{
	const struct root_cause *a = left, *b = right;
	if (a->failed_the_command != b->failed_the_command)
		return b->failed_the_command - a->failed_the_command;
	if (!a->failed_the_command && a->has_crashed != b->has_crashed)
		return b->has_crashed - a->has_crashed;
	return COMPARE(b->chain_end_ns, a->chain_end_ns) ?: COMPARE(a->end_ns, b->end_ns) ?: COMPARE(a->id, b->id);
}

static uint64_t group_key(const struct process_tree *tree, uint32_t id)
{
	const struct process_node *process = &tree->nodes.items[id];
	const struct failed_exec *failed_exec = process_failed_exec(tree, id);
	uint64_t way = (uint8_t)process->exit_code | (uint64_t)(uint8_t)process->signal << 8;
	uint64_t what = failed_exec ? (uintptr_t)failed_exec->path
				    : process->invocation ?: (uintptr_t)process->name;
	return way << 48 | what;
}

struct process_group_array failures_find(const struct process_tree *tree)
{
	const struct process_node *nodes = tree->nodes.items;
	OWNED(free) struct fate *fates = find_fates(tree);
	OWNED_ARRAY ARRAY(struct root_cause) roots = { 0 };
	for (uint32_t id = 1; id < tree->nodes.count; id++) {
		const struct process_node *top = &nodes[fates[id].top];
		if (nodes[id].is_selected &&
		    (process_failed_exec(tree, id) ||
		     (process_has_failed(&nodes[id]) && !fates[id].has_failed_child)))
			array_push(&roots, (struct root_cause){
						   id, top->is_command && process_has_failed(top),
						   process_has_crashed(&nodes[id]), top->end_ns,
						   nodes[id].end_ns });
	}
	array_sort(&roots, gravest_first);

	MAP(struct process_group) by_key = { 0 };
	array_each(root, roots) {
		struct process_group *group = map_obtain(&by_key, group_key(tree, root->id));
		group->example = group->example ?: root->id;
		group->count++;
		group->wall_ns += (uint64_t)process_wall_ns(&nodes[root->id]);
	}
	struct process_group_array groups = { 0 };
	map_each(group, by_key)
		array_push(&groups, *group);
	map_free(&by_key);
	return groups;
}
