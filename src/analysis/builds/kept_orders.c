#include "analysis/builds/kept_orders.h"

#include "analysis/labels.h"
#include "base/clock.h"
#include "base/heap.h"
#include "base/memory.h"

// A job that is free for less than the first is no evidence. Up to the second, the tool itself may
// have been busy.
#define LEAST_IDLE (20 * MILLISECOND)
#define MOST_IDLE (250 * MILLISECOND)
// A tool starts a step this soon after the one that it was waiting for.
#define REACTION_TIME (20 * MILLISECOND)

// A tool with none above it, and so one limit on the jobs below it.
struct pool {
	struct heap running; // by their ends
	uint32_t limit; // as it was told, or the most that it ran at once
	int64_t full_until_ns,
		crowded_until_ns; // when it last had no job free, and more than one job
	uint32_t awaited; // the job that ended last, if one was free meanwhile
	uint32_t barrier; // the last that ran alone meanwhile
};

struct finder {
	const struct process_tree *tree;
	const struct steps *steps;
	struct file_flow *flow;
	uint32_t *top_tools; // for each step
	MAP(PAIR(uint32_t, struct pool)) pools;
};

static void add_order(struct finder *finder, uint32_t earlier, uint32_t later)
{
	array_push(
		&finder->flow->dependencies,
		(struct dependency){ .writer = earlier, .reader = later, .is_order_only = true });
}

// Returns NULL unless the topmost tool above the step is simple.
static struct pool *pool_of(struct finder *finder, uint32_t number)
{
	uint32_t top = finder->top_tools[number];
	if (!top ||
	    finder->tree->nodes.items[finder->steps->all.items[top].process].thread_count > 1)
		return NULL;
	return &map_obtain(&finder->pools, top)->value;
}

static void find_limits(struct finder *finder)
{
	const struct step *all = finder->steps->all.items;
	for (uint32_t number = COMMAND_STEP; number < finder->steps->all.count; number++) {
		uint32_t parent = all[number].parent;
		finder->top_tools[number] = finder->top_tools[parent]
						    ?: all[parent].role == ROLE_TOOL ? parent
										     : 0;
		struct pool *pool = all[number].is_job ? pool_of(finder, number) : NULL;
		if (!pool)
			continue;
		while (pool->running.count &&
		       heap_least(&pool->running).key <= all[number].start_ns)
			heap_pop(&pool->running);
		heap_push(&pool->running, all[number].end_ns, number);
		if (pool->running.count > pool->limit)
			pool->limit = (uint32_t)pool->running.count;
	}
	map_each(entry, finder->pools) {
		uint32_t given = process_given_jobs(finder->tree, all[entry->key].process);
		entry->value.limit = given > entry->value.limit ? given : entry->value.limit;
		array_clear(&entry->value.running);
	}
}

static void end_job(struct finder *finder, struct pool *pool)
{
	size_t running = pool->running.count;
	uint32_t number = heap_pop(&pool->running).value;
	const struct step *step = &finder->steps->all.items[number],
			  *above = &finder->steps->all.items[step->parent];
	if (running >= pool->limit)
		pool->full_until_ns = step->end_ns;
	if (running > 1)
		pool->crowded_until_ns = step->end_ns;

	int64_t idle_from_ns =
		step->end_ns - clamp(above->cpu_ns + above->runnable_ns, LEAST_IDLE, MOST_IDLE);
	// A job with busy threads may hold several of make's tokens.
	bool has_one_token =
		step->cpu_ns + step->runnable_ns < (step->end_ns - step->start_ns) / 4 * 5;
	bool was_awaited = has_one_token && step->has_simple_tool &&
			   step->start_ns < idle_from_ns && pool->full_until_ns < idle_from_ns;
	pool->awaited = was_awaited ? number : 0;
	if (was_awaited && pool->crowded_until_ns < idle_from_ns)
		pool->barrier = number;
}

// While a job is free, whatever has not begun must be waiting for something that is running. So a
// step that begins as soon as another ends needs it, and all need one that ran alone.
static void add_orders_from_free_jobs(struct finder *finder)
{
	const struct step *all = finder->steps->all.items;
	// A file may already explain why a step began when it did.
	OWNED(free) bool *is_explained = memory_zeroed(finder->steps->all.count, sizeof(bool));
	array_each(dependency, finder->flow->dependencies)
		is_explained[dependency->reader] |=
			all[dependency->reader].start_ns - all[dependency->writer].end_ns <
			MOST_IDLE;
	for (uint32_t number = COMMAND_STEP; number < finder->steps->all.count; number++) {
		const struct step *step = &all[number];
		struct pool *pool = pool_of(finder, number);
		if (!pool)
			continue;
		while (pool->running.count && heap_least(&pool->running).key <= step->start_ns)
			end_job(finder, pool);
		if (pool->barrier && all[pool->barrier].end_ns <= step->start_ns)
			add_order(finder, pool->barrier, number);
		int64_t delay_ns = step->start_ns - all[pool->awaited].end_ns;
		if (pool->awaited && !is_explained[number] && pool->awaited != pool->barrier &&
		    delay_ns >= 0 && delay_ns < REACTION_TIME)
			add_order(finder, pool->awaited, number);
		if (step->is_job)
			heap_push(&pool->running, step->end_ns, number);
	}
}

// Marks each step before which its tool looked for a file, after the child before it had begun.
static bool *find_lookups(const struct finder *finder, const struct access_log *log)
{
	const struct process_tree *tree = finder->tree;
	bool *follows_lookup = memory_zeroed(finder->steps->all.count, sizeof(bool));
	OWNED(free) uint32_t *begun = memory_zeroed(finder->steps->all.count, sizeof(*begun));
	array_each(access, log->all) {
		uint32_t tool = finder->steps->of_process.items[access->process];
		// Make also searches PATH, for each line of a recipe.
		if (finder->steps->all.items[tool].role != ROLE_TOOL || !access_is_lookup(access) ||
		    strstr(log->paths.items[access->path], "bin/"))
			continue;
		const uint32_t *children = process_children(tree, access->process);
		uint32_t count = tree->nodes.items[access->process].child_count;
		while (begun[tool] < count &&
		       tree->nodes.items[children[begun[tool]]].start_ns < access->time_ns)
			begun[tool]++;
		if (begun[tool] < count)
			follows_lookup[finder->steps->of_process.items[children[begun[tool]]]] =
				true;
	}
	return follows_lookup;
}

// With one job, make looks for a target, and then runs its prerequisites and the lines of its
// recipe. So the step that makes it needs those just before it that made no target of their own.
static void add_orders_from_recipes(struct finder *finder, const bool *follows_lookup)
{
	const struct step *all = finder->steps->all.items;
	for (uint32_t tool = COMMAND_STEP; tool < finder->steps->all.count; tool++) {
		const struct process_node *node = &finder->tree->nodes.items[all[tool].process];
		const uint32_t *children = process_children(finder->tree, all[tool].process);
		int64_t sought_ns = INT64_MAX;
		for (uint32_t i = all[tool].role == ROLE_TOOL ? node->child_count : 0; i-- > 1;) {
			uint32_t later = finder->steps->of_process.items[children[i]],
				 earlier = finder->steps->of_process.items[children[i - 1]];
			const struct pool *pool = pool_of(finder, later);
			sought_ns = all[later].target ? all[later].target_sought_ns : sought_ns;
			if (pool && pool->limit == 1 && !follows_lookup[later] &&
			    !all[earlier].target && sought_ns < all[earlier].start_ns &&
			    all[earlier].end_ns <= all[later].start_ns)
				add_order(finder, earlier, later);
			else
				sought_ns = INT64_MAX;
		}
	}
}

// With all its jobs busy, make's next line cannot be told from its next job. That is too little to
// infer an order from, and too much to call a race.
static void excuse_recipes(struct finder *finder, const bool *follows_lookup)
{
	struct conflict_array *conflicts = &finder->flow->conflicts;
	size_t kept = 0;
	array_each(conflict, *conflicts) {
		const struct step *reader = &finder->steps->all.items[conflict->reader],
				  *writer = &finder->steps->all.items[conflict->writer];
		int64_t delay_ns = writer->start_ns - reader->end_ns;
		if (!reader->has_simple_tool || reader->parent != writer->parent ||
		    reader->target || reader->has_failed || follows_lookup[conflict->writer] ||
		    delay_ns < 0 || delay_ns >= REACTION_TIME)
			conflicts->items[kept++] = *conflict;
	}
	array_resize(conflicts, kept);
}

// Make runs itself again once it has remade a file that it includes.
static void add_orders_from_restarts(struct finder *finder)
{
	const struct step *all = finder->steps->all.items;
	OWNED(free)
	uint32_t *last_before = memory_zeroed(finder->steps->all.count, sizeof(uint32_t));
	for (uint32_t number = COMMAND_STEP; number < finder->steps->all.count; number++) {
		uint32_t tool = all[number].parent, *last = &last_before[tool];
		int64_t exec_ns = finder->tree->nodes.items[all[tool].process].exec_ns;
		if (all[tool].role != ROLE_TOOL)
			continue;
		if (all[number].end_ns < exec_ns &&
		    (!*last || all[number].end_ns > all[*last].end_ns))
			*last = number;
		else if (*last && all[number].start_ns > exec_ns)
			add_order(finder, *last, number);
	}
}

void kept_orders_add(const struct process_tree *tree, const struct steps *steps,
		     const struct access_log *log, struct file_flow *flow)
{
	OWNED(free) uint32_t *top_tools = memory_zeroed(steps->all.count, sizeof(*top_tools));
	struct finder finder = {
		.tree = tree, .steps = steps, .flow = flow, .top_tools = top_tools
	};
	find_limits(&finder);
	add_orders_from_free_jobs(&finder);
	OWNED(free) bool *follows_lookup = find_lookups(&finder, log);
	add_orders_from_recipes(&finder, follows_lookup);
	excuse_recipes(&finder, follows_lookup);
	add_orders_from_restarts(&finder);
	map_each(entry, finder.pools)
		array_free(&entry->value.running);
	map_free(&finder.pools);
}
