// Following every file through the whole graph would take too long. So each gets an upper bound,
// which is cheap, and they are followed in the order of that until none can enter the list.
#include "analysis/builds/costly_inputs.h"

#include "base/memory.h"

// After this many steps have been visited, the list is taken as it is.
#define VISIT_LIMIT 30000000

struct candidate {
	const struct input_read *reads;
	uint32_t count;
	double bound;
	bool is_input; // of a step that is not always run
};

struct node {
	struct u32_array dependents;
	double bound;
	uint32_t visit;
};

// Gives the CPU time of all steps too. A dependent always has the higher position, unless it began
// at the same time.
static struct node *link_steps(const struct steps *steps, const struct file_flow *flow,
			       double *ret_total)
{
	struct node *nodes = memory_zeroed(steps->all.count, sizeof(*nodes));
	array_each(dependency, flow->dependencies)
		if (!dependency->is_order_only &&
		    steps->all.items[dependency->reader].role == ROLE_STEP)
			array_push(&nodes[dependency->writer].dependents, dependency->reader);
	*ret_total = 0;
	array_each(step, steps->all)
		*ret_total += step->role == ROLE_STEP ? (double)step->cpu_ns : 0;
	for (size_t i = steps->all.count; i-- > 0;) {
		double bound = (double)steps->all.items[i].cpu_ns;
		array_each(dependent, nodes[i].dependents)
			bound += *dependent > i ? nodes[*dependent].bound : *ret_total;
		nodes[i].bound = bound < *ret_total ? bound : *ret_total;
	}
	return nodes;
}

static int64_t rebuild_cost(const struct steps *steps, struct node *nodes,
			    const struct candidate *candidate, uint32_t visit, size_t *visit_count)
{
	int64_t cpu_ns = 0;
	OWNED_ARRAY struct u32_array open = { 0 };
	for (uint32_t i = 0; i < candidate->count; i++)
		array_push(&open, candidate->reads[i].step);
	for (; open.count; ++*visit_count) {
		uint32_t step = array_pop(&open);
		if (nodes[step].visit == visit)
			continue;
		nodes[step].visit = visit;
		cpu_ns = clamp(cpu_ns + steps->all.items[step].cpu_ns, 0, ROW_NUMBER_LIMIT);
		array_each(dependent, nodes[step].dependents)
			array_push(&open, *dependent);
	}
	return cpu_ns;
}

// Make runs a step that leads to no target every time, whatever has been touched.
static bool is_always_run(const struct steps *steps, const struct node *nodes, uint32_t number)
{
	bool has_target =
		steps->all.items[number].target || !steps->all.items[number].has_simple_tool;
	array_each(dependent, ARRAY_IF(!has_target, nodes[number].dependents))
		has_target |= steps->all.items[*dependent].target != NULL;
	return !has_target;
}

static int highest_bound_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;
	return COMPARE(b->bound, a->bound) ?: COMPARE(b->count, a->count) ?: COMPARE(a->reads->path, b->reads->path);
}

struct costly_input_array costly_inputs_find(const struct steps *steps,
					     const struct file_flow *flow,
					     const struct access_log *log, const char *directory,
					     size_t limit)
{
	double total;
	OWNED(free) struct node *nodes = link_steps(steps, flow, &total);
	OWNED_ARRAY ARRAY(struct candidate) candidates = { 0 };
	array_each(read, flow->inputs) {
		if (!candidates.count || array_last(&candidates).reads->path != read->path)
			array_push(&candidates, (struct candidate){ .reads = read });
		struct candidate *candidate = &array_last(&candidates);
		double bound = candidate->bound + nodes[read->step].bound;
		candidate->bound = bound < total ? bound : total;
		candidate->is_input |= !is_always_run(steps, nodes, read->step);
		candidate->count++;
	}
	array_sort(&candidates, highest_bound_first);

	struct costly_input_array best = { 0 };
	size_t visit_count = 0;
	array_each(candidate, candidates) {
		const char *path = log->paths.items[candidate->reads->path];
		if (visit_count > VISIT_LIMIT ||
		    (best.count == limit &&
		     candidate->bound <= (double)array_last(&best).rebuild_cpu_ns))
			break;
		if (!candidate->is_input || path_is_of_system(directory, path))
			continue;
		int64_t cost =
			rebuild_cost(steps, nodes, candidate, candidate->reads->path, &visit_count);
		size_t place = best.count;
		while (place && best.items[place - 1].rebuild_cpu_ns < cost)
			place--;
		array_insert(&best, place, (struct costly_input){ path, candidate->count, cost });
		array_resize(&best, best.count < limit ? best.count : limit);
	}
	for (size_t i = 0; i < steps->all.count; i++)
		array_free(&nodes[i].dependents);
	return best;
}
