#include "analysis/findings.h"

#include "analysis/failures.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/sort.h"

// A command that ends sooner than this is given no advice about daemons.
#define SHORTEST_WAIT (300 * MILLISECOND)

static int most_time_first(const void *left, const void *right)
{
	const struct process_group *a = left, *b = right;
	return COMPARE(b->wall_ns, a->wall_ns) ?: COMPARE(a->example, b->example);
}

static int most_cpu_first(const void *left, const void *right)
{
	const struct program_total *a = left, *b = right;
	return COMPARE(b->cpu_ns, a->cpu_ns) ?: strcmp(a->key, b->key);
}

static void total_programs(const struct process_tree *tree, const uint64_t *path_ns,
			   struct findings *findings)
{
	MAP(struct program_total) programs = { 0 };
	array_each(process, tree->nodes) {
		if (!process->is_selected)
			continue;
		struct program_total *total = map_obtain(&programs, process->name);
		total->runs++;
		total->path_ns += path_ns[process - tree->nodes.items];
		total->wall_ns += (uint64_t)process_wall_ns(process);
		total->cpu_ns += (uint64_t)process->cpu_ns;
		if (process_own_peak(process) > total->max_rss_bytes)
			total->max_rss_bytes = process->max_rss_bytes;
	}
	map_each(total, programs)
		array_push(&findings->programs, *total);
	map_free(&programs);
	array_sort(&findings->programs, most_cpu_first);
}

// Returns each process's time on the path.
static uint64_t *total_path(const struct process_tree *tree, size_t rows, struct findings *findings)
{
	uint64_t *path_ns = memory_zeroed(tree->nodes.count, sizeof(*path_ns));
	array_each(step, findings->path) {
		path_ns[step->process] += (uint64_t)(step->end_ns - step->start_ns);
		findings->path_ns += (uint64_t)(step->end_ns - step->start_ns);
	}
	for (uint32_t id = 1; id < tree->nodes.count; id++)
		if (path_ns[id])
			array_push(&findings->path_processes,
				   (struct process_group){ id, id, 1, path_ns[id] });
	array_sort_first(&findings->path_processes, rows, most_time_first);
	return path_ns;
}

// Goes down from the top for as long as one child has nearly all of the path, and then lists the
// children that have much of it. `within` comes as each process's time on the path, and is summed
// over subtrees.
static void find_phases(const struct process_tree *tree, uint64_t *within,
			struct findings *findings)
{
	for (size_t id = tree->nodes.count; id-- > 1;)
		within[tree->nodes.items[id].parent] += within[id];

	for (uint32_t top = 0, next = 0;; top = next) {
		array_clear(&findings->phases);
		for (uint32_t i = 0; i < tree->nodes.items[top].child_count; i++) {
			uint32_t child = process_children(tree, top)[i];
			if (within[child] > findings->path_ns / 100 * 95)
				next = child;
			if (within[child] > findings->path_ns / 10 &&
			    tree->nodes.items[child].child_count)
				array_push(
					&findings->phases,
					(struct process_group){ child, child, 1, within[child] });
		}
		if (next == top)
			return;
	}
}

// The value is copied beside the id, since sorting through the nodes would cause a cache miss at
// most comparisons.
struct ranked {
	int64_t value;
	uint32_t id;
};
DEFINE_ARRAY(ranked_array, struct ranked);

static int greatest_first(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;
	return COMPARE(b->value, a->value) ?: COMPARE(a->id, b->id);
}

// Returns the ids of the greatest items.
static struct u32_array rank(struct ranked_array items, size_t rows)
{
	struct u32_array ids = { 0 };
	array_sort_first(&items, rows, greatest_first);
	for (size_t i = 0; i < items.count && i < rows; i++)
		array_push(&ids, items.items[i].id);
	return ids;
}

static void rank_processes(const struct process_tree *tree, size_t rows, struct findings *findings)
{
	OWNED_ARRAY struct ranked_array by_time = { 0 };
	OWNED_ARRAY struct ranked_array by_memory = { 0 };
	for (uint32_t id = 1; id < tree->nodes.count; id++) {
		const struct process_node *process = &tree->nodes.items[id];
		if (!process->is_selected)
			continue;
		findings->count++;
		findings->command = process->is_command ? id : findings->command;
		findings->earlier_count += process->began_earlier;
		findings->running_count += process->still_running;
		findings->failed_count += process_has_failed(process);
		findings->cpu_ns += (uint64_t)process->cpu_ns;
		findings->runnable_ns += (uint64_t)process->runnable_ns;
		findings->throttled_ns += (uint64_t)process->throttled_ns;

		if (!process->began_earlier)
			array_push(&by_time, (struct ranked){ process->own_wall_ns, id });
		// A child that only forked shares its parent's memory.
		if (process_own_peak(process) > 0 &&
		    (process->has_exec ||
		     process->max_rss_bytes > tree->nodes.items[process->parent].max_rss_bytes))
			array_push(&by_memory, (struct ranked){ process->max_rss_bytes, id });
	}
	findings->slowest = rank(by_time, rows);
	findings->largest = rank(by_memory, rows);
}

// The same arguments do not mean the same work if the input is a pipe, or configure's scratch file.
static bool may_be_repeat(const struct process_tree *tree, const struct process_node *process)
{
	const char *arguments = tree->invocations.items[process->invocation].arguments;
	bool reads_own_pipe = process->stdin_pipe &&
			      process->stdin_pipe != tree->nodes.items[process->parent].stdin_pipe;
	return *arguments && !reads_own_pipe && !strstr(arguments, "conftest") &&
	       !strstr(arguments, "confdefs");
}

static void find_repeats(const struct process_tree *tree, struct findings *findings)
{
	OWNED(free)
	struct process_group *groups = memory_zeroed(tree->invocations.count, sizeof(*groups));
	for (uint32_t id = 1; id < tree->nodes.count; id++) {
		const struct process_node *process = &tree->nodes.items[id];
		if (!process->is_selected || !process->has_exec || process->began_earlier ||
		    !may_be_repeat(tree, process))
			continue;
		struct process_group *group = &groups[process->invocation];
		group->example = id;
		group->count++;
		group->wall_ns += (uint64_t)process_wall_ns(process);
	}
	for (size_t i = 1; i < tree->invocations.count; i++) {
		// Leave out a command that repeats only because its parent does.
		uint32_t parent =
			tree->nodes.items[tree->nodes.items[groups[i].example].parent].invocation;
		if (groups[i].count > 1 && (parent == i || groups[parent].count != groups[i].count))
			array_push(&findings->repeats, groups[i]);
	}
	array_sort(&findings->repeats, most_time_first);
}

static uint32_t find_waiting_client(const struct process_tree *tree,
				    const struct findings *findings)
{
	if (!findings->path_processes.count || findings->earlier_count ||
	    findings->path_ns < SHORTEST_WAIT ||
	    findings->cpu_ns + findings->runnable_ns > findings->path_ns / 4)
		return 0;
	// In a recording that was cut short, these may have been busy.
	array_each(process, tree->nodes)
		if (process->still_running && !process->cpu_ns)
			return 0;
	// The same client may be run many times.
	const struct program_total *longest = findings->programs.items;
	array_each(program, findings->programs)
		if (program->path_ns > longest->path_ns)
			longest = program;
	if (longest->path_ns < findings->path_ns / 2 || strcmp(longest->key, "sleep") == 0)
		return 0;
	const struct process_group *client = NULL;
	array_each(group, findings->path_processes)
		if (tree->nodes.items[group->example].name == longest->key &&
		    (!client || most_time_first(group, client) < 0))
			client = group;
	return client ? client->example : 0;
}

struct findings findings_collect(const struct selection *selection)
{
	return findings_collect_first(selection, SIZE_MAX);
}

struct findings findings_collect_first(const struct selection *selection, size_t rows)
{
	const struct process_tree *tree = selection->tree;
	struct findings findings = { .path = critical_path_find(selection) };
	OWNED(free) uint64_t *path_ns = total_path(tree, rows, &findings);
	total_programs(tree, path_ns, &findings);
	find_phases(tree, path_ns, &findings);
	rank_processes(tree, rows, &findings);
	find_repeats(tree, &findings);
	findings.failures = failures_find(tree);
	if (selection_is_everything(selection))
		findings.waiting_client = find_waiting_client(tree, &findings);
	return findings;
}

void findings_deinit(struct findings *findings)
{
	array_free(&findings->path);
	array_free(&findings->path_processes);
	array_free(&findings->phases);
	array_free(&findings->programs);
	array_free(&findings->slowest);
	array_free(&findings->largest);
	array_free(&findings->repeats);
	array_free(&findings->failures);
}

const char *daemon_advice(const char *program)
{
	static const struct {
		const char *prefix, *advice;
	} clients[] = {
		{ "docker", "--cgroup system.slice, or -a" },
		{ "buildctl", "-p $(pidof buildkitd)" },
		{ "bazel", "-p $(bazel info server_pid)" },
		{ "gradle", "-p \"$(pgrep -f GradleDaemon)\"" },
		{ "java", "-p PID or --cgroup PATH (for Gradle: -p \"$(pgrep -f GradleDaemon)\")" },
		{ "sccache", "-p $(pidof sccache)" },
		{ "nix", "-p $(pidof nix-daemon)" },
	};
	for (size_t i = 0; i < COUNT_OF(clients); i++)
		if (strncmp(program, clients[i].prefix, strlen(clients[i].prefix)) == 0)
			return clients[i].advice;
	return "-p PID or --cgroup PATH";
}
