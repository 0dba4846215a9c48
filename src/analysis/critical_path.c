// Walks back in time from the end, asking at each point what the current process last waited for.
#include "analysis/critical_path.h"

#include "base/clock.h"
#include "base/memory.h"

// How long it may take one process to notice that another has ended.
#define REACTION_TIME (20 * MILLISECOND)
// The same for a daemon's client, to which the daemon has to answer.
#define CLIENT_REACTION_TIME (500 * MILLISECOND)
// Many programs close their output before they exit, so on a busy CPU their reader may end first.
#define OUTLIVING_TIME (100 * MILLISECOND)
// How long a service may take to end once it has been told to.
#define SHUTDOWN_TIME (2 * SECOND)
// How many of the latest processes to end are considered at each step.
#define CANDIDATE_LIMIT 64

enum group {
	GROUP_CHILDREN, // by their parent
	GROUP_PIPE_WRITERS, // by their standard output
	GROUP_MAKE_JOBS, // the children of any make
	GROUP_DAEMON_JOBS, // the descendants of processes that began earlier
};

struct ending {
	uint64_t group;
	int64_t time_ns;
	uint32_t process;
};

struct walker {
	struct process_node_array nodes;
	ARRAY(struct ending) endings; // sorted
	bool *is_entered; // for each process: whether the walk has been in it
	uint32_t current;
	int64_t now_ns;
};

static uint64_t group_key(enum group group, uint32_t number)
{
	return (uint64_t)group << 32 | number;
}

static int compare_endings(const void *left, const void *right)
{
	const struct ending *a = left, *b = right;
	return COMPARE(a->group, b->group) ?: COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->process, b->process);
}

static bool is_make(const struct process_node *process)
{
	return strcmp(process->name, "make") == 0 || strcmp(process->name, "gmake") == 0;
}

static void index_endings(struct walker *walker)
{
	OWNED(free) bool *is_daemons = memory_zeroed(walker->nodes.count, sizeof(bool));
	for (uint32_t id = 1; id < walker->nodes.count; id++) {
		const struct process_node *node = &walker->nodes.items[id],
					  *parent = &walker->nodes.items[node->parent];
		is_daemons[id] = (parent->began_earlier || is_daemons[node->parent]) &&
				 !node->began_earlier && !node->is_command;
		const struct {
			bool applies;
			uint64_t key;
		} groups[] = {
			{ true, group_key(GROUP_CHILDREN, node->parent) },
			{ node->stdout_pipe, group_key(GROUP_PIPE_WRITERS, node->stdout_pipe) },
			{ is_make(parent), group_key(GROUP_MAKE_JOBS, 0) },
			{ is_daemons[id], group_key(GROUP_DAEMON_JOBS, 0) },
		};
		for (size_t i = 0; i < COUNT_OF(groups); i++)
			if (groups[i].applies)
				array_push(&walker->endings,
					   (struct ending){ groups[i].key, node->end_ns, id });
	}
	array_sort(&walker->endings, compare_endings);
}

typedef bool candidate_test(const struct walker *walker, const struct process_node *candidate);

// The last process of a group to end that passes `test`, from the current process's start until
// `grace_ns` after now.
static uint32_t last_to_end(const struct walker *walker, uint64_t group, int64_t grace_ns,
			    candidate_test *test)
{
	struct ending limit = { group, walker->now_ns + grace_ns, UINT32_MAX };
	size_t low = 0, high = walker->endings.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (compare_endings(&walker->endings.items[middle], &limit) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t tried = 1; tried <= low && tried <= CANDIDATE_LIMIT; tried++) {
		const struct ending *ending = &walker->endings.items[low - tried];
		if (ending->group != group ||
		    ending->time_ns <= walker->nodes.items[walker->current].start_ns)
			break;
		if (!walker->is_entered[ending->process] &&
		    test(walker, &walker->nodes.items[ending->process]))
			return ending->process;
	}
	return 0;
}

// A process that was busy for most of another's life was not waiting for it.
static bool had_time_to_wait(const struct walker *walker, const struct process_node *other)
{
	const struct process_node *process = &walker->nodes.items[walker->current];
	int64_t overlap = other->end_ns - (other->start_ns > process->start_ns ? other->start_ns
									       : process->start_ns);
	return process->thread_count > 1 || overlap < REACTION_TIME ||
	       2 * process_blocked_ns(process) >= overlap;
}

static bool ended_by_itself(const struct walker *walker, const struct process_node *process)
{
	(void)walker;
	return !process_was_told_to_stop(process);
}

// A script stops a service or a keep-alive when its real work has ended, and then waits a moment
// for it. The script was waiting for that work, and not for the service.
static bool was_stopped_after_other_work(const struct walker *walker,
					 const struct process_node *child)
{
	if (!process_was_told_to_stop(child))
		return false;
	struct walker at_its_end = *walker;
	at_its_end.now_ns = child->end_ns;
	uint32_t work = last_to_end(&at_its_end, group_key(GROUP_CHILDREN, walker->current), 0,
				    ended_by_itself);
	int64_t delay = child->end_ns - walker->nodes.items[work].end_ns;
	return work && delay <= SHUTDOWN_TIME && delay < process_wall_ns(child) / 2;
}

static bool is_awaited_child(const struct walker *walker, const struct process_node *child)
{
	// Helpers that live as long as their parent end with it, not the other way round.
	bool is_idle_to_the_end = child->still_running && !child->child_count &&
				  100 * child->cpu_ns < process_wall_ns(child) &&
				  child->began_earlier;
	return !is_idle_to_the_end && had_time_to_wait(walker, child) &&
	       !was_stopped_after_other_work(walker, child);
}

// A reader waited for its writer if, once the writer had gone, it did nothing but work.
static bool is_awaited_writer(const struct walker *walker, const struct process_node *writer)
{
	const struct process_node *reader = &walker->nodes.items[walker->current];
	return walker->now_ns - writer->end_ns <=
		       reader->cpu_ns + reader->runnable_ns + REACTION_TIME &&
	       writer->end_ns - walker->now_ns <= writer->runnable_ns + REACTION_TIME &&
	       writer->start_ns < walker->now_ns && had_time_to_wait(walker, writer);
}

static bool freed_a_job_slot(const struct walker *walker, const struct process_node *job)
{
	return walker->now_ns - job->end_ns <=
	       REACTION_TIME + walker->nodes.items[walker->current].runnable_ns;
}

static bool did_the_clients_work(const struct walker *walker, const struct process_node *job)
{
	const struct process_node *client = &walker->nodes.items[walker->current];
	return job->start_ns >= client->start_ns &&
	       walker->now_ns - job->end_ns <= CLIENT_REACTION_TIME &&
	       had_time_to_wait(walker, job);
}

static uint32_t later(const struct walker *walker, uint32_t a, uint32_t b)
{
	return b && (!a || walker->nodes.items[b].end_ns > walker->nodes.items[a].end_ns) ? b : a;
}

// The process whose end let the current one continue, or 0 if the current one had not waited since
// it started.
static uint32_t find_cause(const struct walker *walker)
{
	const struct process_node *process = &walker->nodes.items[walker->current];
	uint32_t cause = last_to_end(walker, group_key(GROUP_CHILDREN, walker->current), 0,
				     is_awaited_child);
	if (process->stdin_pipe)
		cause = later(walker, cause,
			      last_to_end(walker,
					  group_key(GROUP_PIPE_WRITERS, process->stdin_pipe),
					  walker->now_ns == process->end_ns ? OUTLIVING_TIME : 0,
					  is_awaited_writer));

	// The guesses below, a make's job slot and a daemon's work, apply only to a wait that
	// children and pipes do not explain.
	int64_t unexplained =
		walker->now_ns - (cause ? walker->nodes.items[cause].end_ns : process->start_ns);
	if (unexplained <= process->cpu_ns + process->runnable_ns + REACTION_TIME)
		return cause;
	if (is_make(process) && walker->now_ns < process->end_ns)
		return later(
			walker, cause,
			last_to_end(walker, group_key(GROUP_MAKE_JOBS, 0), 0, freed_a_job_slot));
	if (!cause && !process->began_earlier && !process->child_count &&
	    strcmp(process->name, "sleep") != 0)
		return last_to_end(walker, group_key(GROUP_DAEMON_JOBS, 0), 0,
				   did_the_clients_work);
	return cause;
}

// The selected subtree; else the command; else the root whose subtree used the most CPU time.
static uint32_t choose_root(const struct selection *selection)
{
	struct process_node_array nodes = selection->tree->nodes;
	if (selection->subtree_id || selection->process_id)
		return (uint32_t)(selection->subtree_id ?: selection->process_id);

	uint32_t root = 0;
	OWNED(free) double *cpu = memory_zeroed(nodes.count, sizeof(double));
	for (uint32_t id = (uint32_t)nodes.count; id-- > 1;) {
		if (nodes.items[id].is_command)
			return id;
		cpu[nodes.items[id].parent] += cpu[id] += (double)nodes.items[id].cpu_ns;
		if (!nodes.items[id].parent && (!root || cpu[id] >= cpu[root]))
			root = id;
	}
	return root;
}

static void add_step(const struct selection *selection, struct path_step step,
		     struct path_step_array *steps)
{
	step.start_ns = step.start_ns > selection->from_ns ? step.start_ns : selection->from_ns;
	step.end_ns = step.end_ns < selection->to_ns ? step.end_ns : selection->to_ns;
	if (step.start_ns < step.end_ns && selection->tree->nodes.items[step.process].is_selected)
		array_push(steps, step);
}

struct path_step_array critical_path_find(const struct selection *selection)
{
	struct process_node_array nodes = selection->tree->nodes;
	OWNED(free) bool *is_entered = memory_zeroed(nodes.count, sizeof(bool));
	struct walker walker = { .nodes = nodes,
				 .is_entered = is_entered,
				 .current = choose_root(selection) };
	int64_t first_ns = nodes.items[walker.current].start_ns;
	walker.now_ns = nodes.items[walker.current].end_ns;
	index_endings(&walker);

	// A process is entered at its end only once, and its parent started before it, so this
	// ends.
	struct path_step_array steps = { 0 };
	for (size_t turns = 2 * nodes.count; turns && walker.current && walker.now_ns > first_ns;
	     turns--) {
		const struct process_node *process = &nodes.items[walker.current];
		is_entered[walker.current] = true;
		uint32_t cause = find_cause(&walker);
		int64_t start = clamp(cause ? nodes.items[cause].end_ns : process->start_ns,
				      first_ns, walker.now_ns);
		add_step(selection, (struct path_step){ walker.current, start, walker.now_ns },
			 &steps);
		walker.current = cause ?: process->parent;
		walker.now_ns = start;
	}
	array_free(&walker.endings);

	for (size_t i = 0, j = steps.count; i + 1 < j; i++, j--)
		SWAP(steps.items[i], steps.items[j - 1]);
	return steps;
}
