#include "analysis/builds/schedule.h"

#include "base/clock.h"
#include "base/heap.h"
#include "base/memory.h"

// A step's two moments are numbered by its position. Those of waiting come after them all.
#define BEGINNING(step) (2 * (step))
#define END(step) (2 * (step) + 1)

// A tool may take this many times its average to start one child.
#define OVERHEAD_SPREAD 4
// The reader of a pipe is on the chain only if it outlasts the writer by this much.
#define LEAST_TAIL (10 * MILLISECOND)

struct edge {
	uint32_t from, to;
	uint32_t next; // of those that leave the same moment
	uint32_t via;
	int64_t delay_ns;
};

struct moment {
	int64_t recorded_ns;
	uint32_t first_edge, edges_in;

	// Of the latest replay.
	int64_t time_ns;
	uint32_t awaited, cause; // the second is the edge that set its time
	uint32_t visit; // by the latest search
};

struct schedule {
	const struct process_tree *tree;
	const struct steps *steps;
	ARRAY(struct moment) moments;
	ARRAY(struct edge) edges; // item 0 stands for none
	uint32_t visits;
	// So many jobs are known to leave no step waiting for one, so more change nothing. 0 if no
	// replay has shown that yet.
	uint32_t enough_jobs;
	int64_t floor_ns; // how long it then takes
};

static int64_t scaled(int64_t cost_ns, double scale)
{
	double result = (double)cost_ns * scale;
	return result < (double)ROW_NUMBER_LIMIT ? (int64_t)result : ROW_NUMBER_LIMIT;
}

static void add_edge(struct schedule *schedule, uint32_t from, uint32_t to, int64_t delay_ns,
		     uint32_t via)
{
	struct moment *origin = &schedule->moments.items[from];
	array_push(&schedule->edges, (struct edge){ from, to, origin->first_edge, via,
						    clamp(delay_ns, 0, ROW_NUMBER_LIMIT) });
	origin->first_edge = (uint32_t)schedule->edges.count - 1;
	schedule->moments.items[to].edges_in++;
}

// The children of a script or tool that have begun, and how far it has waited for them.
struct parent {
	struct heap running; // by their ends
	uint32_t waited; // the moment by which those that have left `running` are over
	int64_t start_up_ns, last_start_ns; // of a tool; the first is -1 before it has a child
	// The share of the time between its children in which it waited for a CPU, and how much of
	// that waiting has yet to be left out.
	double waiting_share;
	int64_t waiting_ns;
};

static struct parent parent_of(const struct schedule *schedule, uint32_t number)
{
	const struct process_tree *tree = schedule->tree;
	struct step own = schedule->steps->all.items[number];
	struct parent parent = { .waited = BEGINNING(number), .start_up_ns = -1 };
	// Such a tool waits behind its own jobs, and not before the first or after the last.
	if (process_ran_children_side_by_side(tree, own.process))
		return parent;
	for (uint32_t i = 0; i < tree->nodes.items[own.process].child_count; i++)
		if (own.end_ns > own.start_ns)
			own.end_ns -= process_wall_ns(
				&tree->nodes.items[process_children(tree, own.process)[i]]);
	if (own.end_ns > own.start_ns) {
		parent.waiting_share =
			1 - (double)step_cost_ns(&own) / (double)(own.end_ns - own.start_ns);
		parent.waiting_ns = own.runnable_ns;
	}
	return parent;
}

// What a stretch of a script's or tool's own work would take on an idle machine.
static int64_t own_cost_ns(struct parent *parent, int64_t wall_ns)
{
	int64_t waiting_ns = clamp(scaled(wall_ns, parent->waiting_share), 0, parent->waiting_ns);
	parent->waiting_ns -= waiting_ns;
	return wall_ns - waiting_ns;
}

// Moves `waited` past the children that had ended by `now_ns`.
static void wait_until(struct schedule *schedule, struct parent *parent, int64_t now_ns)
{
	if (!parent->running.count || heap_least(&parent->running).key > now_ns)
		return;
	uint32_t waited = (uint32_t)schedule->moments.count;
	array_push(&schedule->moments, (struct moment){});
	add_edge(schedule, parent->waited, waited, 0, 0);
	parent->waited = waited;
	while (parent->running.count && heap_least(&parent->running).key <= now_ns) {
		struct heap_item child = heap_pop(&parent->running);
		add_edge(schedule, END(child.value), waited, 0, 0);
		schedule->moments.items[waited].recorded_ns = child.key;
	}
}

// Ties a child's beginning to its parent. Returns the time that a tool took to get round to it,
// which keeps one of its jobs from other work.
static int64_t add_child(struct schedule *schedule, struct parent *parent, uint32_t number)
{
	const struct step *step = &schedule->steps->all.items[number],
			  *above = &schedule->steps->all.items[step->parent];
	wait_until(schedule, parent, step->start_ns);
	int64_t waited_ns = schedule->moments.items[parent->waited].recorded_ns;
	if (above->role == ROLE_SCRIPT) {
		add_edge(schedule, parent->waited, BEGINNING(number),
			 own_cost_ns(parent, step->start_ns - waited_ns), 0);
		return 0;
	}

	if (parent->start_up_ns < 0) {
		parent->start_up_ns = clamp(own_cost_ns(parent, step->start_ns - above->start_ns),
					    0, ROW_NUMBER_LIMIT);
		parent->last_start_ns = step->start_ns;
	}
	add_edge(schedule, BEGINNING(step->parent), BEGINNING(number), parent->start_up_ns, 0);
	int64_t idle_ns = step->start_ns -
			  (waited_ns > parent->last_start_ns ? waited_ns : parent->last_start_ns);
	parent->last_start_ns = step->start_ns;
	// Beyond what the tool's own work can explain, it was waiting for a job to come free.
	const struct process_node *tool = &schedule->tree->nodes.items[above->process];
	return clamp(own_cost_ns(parent, idle_ns), 0,
		     OVERHEAD_SPREAD * (above->cpu_ns / (tool->child_count ?: 1)));
}

// The step of the process `before`, if it fed the next one through a pipe until about its end; or
// 0.
static uint32_t pipe_writer(const struct schedule *schedule, uint32_t before, uint32_t next)
{
	const struct process_node *writer = &schedule->tree->nodes.items[before],
				  *reader = &schedule->tree->nodes.items[next];
	// A writer may close the pipe just before it ends.
	bool is_piped = reader->stdin_pipe && reader->stdin_pipe == writer->stdout_pipe &&
			writer->end_ns - reader->end_ns < process_wall_ns(reader) / 10;
	return is_piped ? schedule->steps->of_process.items[before] : 0;
}

static void add_structure(struct schedule *schedule, const double *scales)
{
	const struct process_tree *tree = schedule->tree;
	const struct steps *steps = schedule->steps;
	for (uint32_t number = COMMAND_STEP; number < steps->all.count; number++) {
		const struct step *above = &steps->all.items[number];
		if (above->role == ROLE_STEP)
			continue;
		struct parent parent = parent_of(schedule, number);
		for (uint32_t i = 0; i < tree->nodes.items[above->process].child_count; i++) {
			uint32_t process = process_children(tree, above->process)[i],
				 child = steps->of_process.items[process];
			const struct step *step = &steps->all.items[child];
			int64_t overhead_ns = add_child(schedule, &parent, child);
			uint32_t writer =
				i ? pipe_writer(schedule,
						process_children(tree, above->process)[i - 1],
						process)
				  : 0;
			// The reader of a pipe spends its time waiting for the writer, whatever
			// that takes.
			int64_t cost_ns = writer ? clamp(step->cpu_ns, 0, step_cost_ns(step))
						 : step_cost_ns(step);
			if (step->role == ROLE_STEP)
				add_edge(schedule, BEGINNING(child), END(child),
					 overhead_ns + scaled(cost_ns, scales[child]), 0);
			if (writer)
				add_edge(schedule, END(writer), END(child),
					 scaled(step->end_ns - steps->all.items[writer].end_ns,
						scales[child]),
					 0);
			// Nothing waits for a service: it is stopped when the work is over.
			if (above->role == ROLE_TOOL ||
			    !process_was_told_to_stop(&tree->nodes.items[process]))
				heap_push(&parent.running, step->end_ns, child);
		}
		wait_until(schedule, &parent, above->end_ns);
		add_edge(schedule, parent.waited, END(number),
			 own_cost_ns(&parent,
				     above->end_ns -
					     schedule->moments.items[parent.waited].recorded_ns),
			 0);
		array_free(&parent.running);
	}
}

static void add_dependency(struct schedule *schedule, const struct dependency *dependency,
			   double scale)
{
	const struct step *writer = &schedule->steps->all.items[dependency->writer];
	if (!dependency->early_ns) {
		add_edge(schedule, END(dependency->writer), BEGINNING(dependency->reader), 0,
			 dependency->path);
		return;
	}
	double part = (double)(dependency->early_ns - writer->start_ns) /
		      (double)(writer->end_ns - writer->start_ns);
	add_edge(schedule, BEGINNING(dependency->writer), BEGINNING(dependency->reader),
		 scaled(step_cost_ns(writer), scale * part), dependency->path);
}

struct schedule *schedule_create(const struct process_tree *tree, const struct steps *steps,
				 const struct file_flow *flow, const double *scales)
{
	struct schedule *schedule = NEW(struct schedule);
	schedule->tree = tree;
	schedule->steps = steps;
	array_push(&schedule->edges, (struct edge){});
	array_each(step, steps->all) {
		array_push(&schedule->moments, (struct moment){ .recorded_ns = step->start_ns });
		array_push(&schedule->moments, (struct moment){ .recorded_ns = step->end_ns });
	}
	const struct step *command = &steps->all.items[COMMAND_STEP];
	if (command->role == ROLE_STEP)
		add_edge(schedule, BEGINNING(COMMAND_STEP), END(COMMAND_STEP),
			 scaled(step_cost_ns(command), scales[COMMAND_STEP]), 0);
	add_structure(schedule, scales);
	array_each(dependency, flow->dependencies)
		add_dependency(schedule, dependency, scales[dependency->writer]);
	return schedule;
}

void schedule_destroy(struct schedule *schedule)
{
	if (!schedule)
		return;
	array_free(&schedule->moments);
	array_free(&schedule->edges);
	free(schedule);
}

// Lets a moment happen, and adds those that then wait for nothing more to `due`.
static void happen(struct schedule *schedule, uint32_t number, int64_t now_ns, struct heap *due)
{
	schedule->moments.items[number].time_ns = now_ns;
	for (uint32_t at = schedule->moments.items[number].first_edge; at;
	     at = schedule->edges.items[at].next) {
		const struct edge *edge = &schedule->edges.items[at];
		struct moment *next = &schedule->moments.items[edge->to];
		int64_t time_ns = clamp(now_ns + edge->delay_ns, 0, ROW_NUMBER_LIMIT);
		if (time_ns > next->time_ns ||
		    (time_ns == next->time_ns && (edge->via || !next->cause))) {
			next->time_ns = time_ns;
			next->cause = at;
		}
		if (!--next->awaited)
			heap_push(due, next->time_ns, edge->to);
	}
}

static bool is_of_job(const struct schedule *schedule, uint32_t moment)
{
	return moment / 2 < schedule->steps->all.count &&
	       schedule->steps->all.items[moment / 2].is_job;
}

// Returns whether any step had to wait for a job.
static bool replay(struct schedule *schedule, uint32_t jobs)
{
	array_each(moment, schedule->moments) {
		moment->time_ns = moment->cause = 0;
		moment->awaited = moment->edges_in;
	}
	OWNED_ARRAY struct heap due = { 0 }, ready = { 0 };
	uint32_t running = 0;
	bool has_waited = false;
	heap_push(&due, 0, BEGINNING(COMMAND_STEP));
	while (due.count) {
		struct heap_item now = heap_pop(&due);
		bool is_limited = jobs != JOBS_UNLIMITED && is_of_job(schedule, now.value);
		if (is_limited && now.value == BEGINNING(now.value / 2)) {
			heap_push(&ready, schedule->moments.items[now.value].recorded_ns,
				  now.value);
		} else {
			running -= is_limited;
			happen(schedule, now.value, now.key, &due);
		}
		// All that becomes ready at one time competes for the free jobs.
		if (due.count && heap_least(&due).key == now.key)
			continue;
		for (; ready.count && running < jobs; running++)
			happen(schedule, heap_pop(&ready).value, now.key, &due);
		has_waited |= ready.count > 0;
	}
	return has_waited;
}

int64_t schedule_replay(struct schedule *schedule, uint32_t jobs)
{
	if (schedule->enough_jobs && (jobs == JOBS_UNLIMITED || jobs >= schedule->enough_jobs))
		return schedule->floor_ns;
	bool has_waited = replay(schedule, jobs);
	int64_t wall_ns = schedule->moments.items[END(COMMAND_STEP)].time_ns;
	if (!has_waited) {
		schedule->enough_jobs = jobs;
		schedule->floor_ns = wall_ns;
	}
	return wall_ns;
}

struct chain_link_array schedule_longest_chain(struct schedule *schedule)
{
	replay(schedule, JOBS_UNLIMITED);
	struct chain_link_array chain = { 0 };
	size_t left = schedule->moments.count;
	for (uint32_t at = schedule->moments.items[END(COMMAND_STEP)].cause; at && left--;) {
		const struct edge *edge = &schedule->edges.items[at];
		// Time is spent in a step on the way from its beginning, or from a pipe to its end.
		uint32_t step = edge->to == END(edge->to / 2) &&
						edge->from == END(edge->from / 2) &&
						edge->delay_ns > LEAST_TAIL
					? edge->to / 2
				: edge->from == BEGINNING(edge->from / 2) ? edge->from / 2
									  : 0;
		if (edge->via && chain.count && !array_last(&chain).via)
			array_last(&chain).via = edge->via;
		if (step && step < schedule->steps->all.count &&
		    schedule->steps->all.items[step].role == ROLE_STEP)
			array_push(&chain,
				   (struct chain_link){ .step = step, .cost_ns = edge->delay_ns });
		at = schedule->moments.items[edge->from].cause;
	}
	for (size_t i = 0, j = chain.count; i + 1 < j; i++, j--)
		SWAP(chain.items[i], chain.items[j - 1]);
	for (size_t i = 0; i < chain.count; i++)
		chain.items[i].position = i;
	return chain;
}

bool schedule_orders(struct schedule *schedule, uint32_t earlier, uint32_t later)
{
	int64_t limit_ns = schedule->steps->all.items[later].start_ns;
	OWNED_ARRAY struct u32_array open = { 0 };
	schedule->visits++;
	array_push(&open, END(earlier));
	while (open.count) {
		uint32_t number = array_pop(&open);
		struct moment *moment = &schedule->moments.items[number];
		if (number == BEGINNING(later))
			return true;
		if (moment->visit == schedule->visits || moment->recorded_ns > limit_ns)
			continue;
		moment->visit = schedule->visits;
		for (uint32_t at = moment->first_edge; at; at = schedule->edges.items[at].next)
			array_push(&open, schedule->edges.items[at].to);
	}
	return false;
}
