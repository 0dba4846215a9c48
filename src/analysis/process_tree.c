#include "analysis/process_tree.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text_pool.h"

// A process that lives on for longer after a signal has not taken it as an order to stop.
#define STOPPING_TIME (5 * SECOND)
// Children that overlap by less are only slow to be torn down.
#define LEAST_OVERLAP MILLISECOND

// An exec that was not its process's last.
struct replaced_exec {
	uint32_t process, invocation;
	int64_t time_ns;
};
DEFINE_ARRAY(replaced_exec_array, struct replaced_exec);

struct loader {
	struct process_tree *tree;
	// Most arguments belong to just one invocation, which is found by their number in the pool
	// of texts. Any others with the same arguments are in the map.
	struct u32_array first_invocations;
	MAP(PAIR(struct invocation, uint32_t)) other_invocations;
	struct replaced_exec_array replaced;
};

static const char *column_text(struct process_tree *tree, const struct query_row *row, int column)
{
	return text_pool_add(&tree->texts, row_text(row, column));
}

// Most rows repeat the one before, and comparing is quicker than looking in the pool.
static const char *column_text_like(struct process_tree *tree, const struct query_row *row,
				    int column, const char *likely)
{
	const char *text = row_text(row, column);
	return strcmp(text, likely) == 0 ? likely : text_pool_add(&tree->texts, text);
}

static struct process_node *column_process(const struct process_tree *tree,
					   const struct query_row *row)
{
	int64_t id = row_number(row, 0);
	return id > 0 && (size_t)id < tree->nodes.count ? &tree->nodes.items[id] : NULL;
}

// X(name, SQL)
#define PROCESS_COLUMNS(X)                \
	X(PARENT, "parent_id")            \
	X(PID, "pid")                     \
	X(NAME, "name")                   \
	X(START, "start_ns")              \
	X(END, "end_ns")                  \
	X(CPU, "user_ns + system_ns")     \
	X(RUNNABLE, "runnable_ns")        \
	X(THROTTLED, "throttled_ns")      \
	X(QUOTA, "cpu_quota_id")          \
	X(TITLE, "title")                 \
	X(RSS, "max_rss_bytes")           \
	X(INHERITED, "max_rss_inherited") \
	X(CODE, "exit_code")              \
	X(SIGNAL, "signal")               \
	X(CORE, "core_dumped")            \
	X(OOM, "oom_killed")              \
	X(COMMAND, "is_command")          \
	X(EARLIER, "began_earlier")       \
	X(RUNNING, "still_running")       \
	X(CGROUP, "cgroup")               \
	X(STDIN, "stdin_pipe")            \
	X(STDOUT, "stdout_pipe")

enum {
	COLUMN_ID,
#define X(name, sql) COLUMN_##name,
	PROCESS_COLUMNS(X)
#undef X
};

static bool load_process(void *context, const struct query_row *row)
{
	struct process_tree *tree = context;
	int64_t id = row_number(row, COLUMN_ID), parent = row_number(row, COLUMN_PARENT);
	if ((size_t)id != tree->nodes.count || parent < 0 || parent >= id ||
	    (size_t)row_number(row, COLUMN_QUOTA) >= tree->quotas.count)
		return false;

	const struct process_node *last = &array_last(&tree->nodes);
	struct process_node node = {
		.name = column_text_like(tree, row, COLUMN_NAME, last->name),
		.cgroup = column_text_like(tree, row, COLUMN_CGROUP, last->cgroup),
		.title = column_text_like(tree, row, COLUMN_TITLE, last->title),
		.quota = (uint32_t)row_number(row, COLUMN_QUOTA),
		.pid = (uint32_t)row_number(row, COLUMN_PID),
		.parent = (uint32_t)parent,
		.stdin_pipe = (uint32_t)row_number(row, COLUMN_STDIN),
		.stdout_pipe = (uint32_t)row_number(row, COLUMN_STDOUT),
		.start_ns = clamp(row_number(row, COLUMN_START), 0, tree->duration_ns),
		.cpu_ns = clamp(row_number(row, COLUMN_CPU), 0, ROW_NUMBER_LIMIT),
		.runnable_ns = clamp(row_number(row, COLUMN_RUNNABLE), 0, ROW_NUMBER_LIMIT),
		.max_rss_bytes = row_number(row, COLUMN_RSS),
		.exit_code = (int)row_number(row, COLUMN_CODE),
		.signal = (int)row_number(row, COLUMN_SIGNAL),
		.is_command = row_number(row, COLUMN_COMMAND),
		.began_earlier = row_number(row, COLUMN_EARLIER),
		.still_running = row_number(row, COLUMN_RUNNING),
		.core_dumped = row_number(row, COLUMN_CORE),
		.oom_killed = row_number(row, COLUMN_OOM),
		.max_rss_inherited = row_number(row, COLUMN_INHERITED),
		.is_selected = true,
	};
	node.end_ns = node.still_running ? tree->duration_ns
					 : clamp(row_number(row, COLUMN_END), node.start_ns,
						 tree->duration_ns);
	node.throttled_ns = clamp(row_number(row, COLUMN_THROTTLED), 0, node.runnable_ns);
	array_push(&tree->nodes, node);
	tree->nodes.items[parent].child_count++;
	return true;
}

static bool load_quota(void *context, const struct query_row *row)
{
	struct process_tree *tree = context;
	int64_t id = row_number(row, 0), parent = row_number(row, 1), quota_ns = row_number(row, 2),
		period_ns = row_number(row, 3);
	if ((size_t)id != tree->quotas.count || parent < 0 || parent >= id || quota_ns <= 0 ||
	    period_ns <= 0)
		return false;
	array_push(&tree->quotas,
		   (struct quota_node){ (uint32_t)parent, (double)quota_ns / (double)period_ns });
	return true;
}

static bool load_thread(void *context, const struct query_row *row)
{
	struct process_tree *tree = context;
	struct process_node *process = column_process(tree, row);
	if (!process || (size_t)row_number(row, 1) != tree->thread_processes.count)
		return false;
	process->thread_count++;
	array_push(&tree->thread_processes, (uint32_t)row_number(row, 0));
	return true;
}

static bool load_stop_signal(void *context, const struct query_row *row)
{
	struct process_node *process = column_process(context, row);
	if (process && row_number(row, 1) > process->end_ns - STOPPING_TIME)
		process->had_stop_signal = true;
	return process;
}

// Gives its position in the tree's array, to which it is added if it is new.
static uint32_t intern_invocation(struct loader *loader, struct invocation invocation,
				  size_t arguments)
{
	struct process_tree *tree = loader->tree;
	while (loader->first_invocations.count <= arguments)
		array_push(&loader->first_invocations, 0);
	uint32_t *number = &loader->first_invocations.items[arguments];
	if (*number &&
	    memcmp(&tree->invocations.items[*number], &invocation, sizeof(invocation)) != 0)
		number = &map_obtain(&loader->other_invocations, invocation)->value;
	if (!*number) {
		*number = (uint32_t)tree->invocations.count;
		array_push(&tree->invocations, invocation);
	}
	return *number;
}

static bool load_exec(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	struct process_tree *tree = loader->tree;
	struct process_node *process = column_process(tree, row);
	if (!process)
		return false;

	const struct invocation *last = &array_last(&tree->invocations);
	size_t arguments = text_pool_number(&tree->texts, row_text(row, 3));
	struct invocation invocation = {
		.directory = column_text_like(tree, row, 2, last->directory),
		.arguments = text_pool_text(tree->texts, arguments),
		.argument_bytes = column_text_like(tree, row, 4, last->argument_bytes),
		.path = column_text_like(tree, row, 5, last->path),
		.is_cut = row_number(row, 6) != 0,
		.is_earlier = row_number(row, 7) != 0,
	};
	if (process->has_exec)
		array_push(&loader->replaced,
			   (struct replaced_exec){ (uint32_t)row_number(row, 0),
						   process->invocation, process->exec_ns });
	process->earlier_invocation = process->invocation;
	process->invocation = intern_invocation(loader, invocation, arguments);
	process->has_several_execs = process->has_exec;
	process->has_exec = true;
	process->exec_ns = row_number(row, 1);
	return true;
}

// A search of PATH fails in each folder before the right one, so a failed exec counts only if no
// successful one follows.
static bool load_failed_exec(void *context, const struct query_row *row)
{
	struct process_tree *tree = context;
	const struct process_node *process = column_process(tree, row);
	if (!process)
		return false;

	struct failed_exec failure = { .key = (uint32_t)(process - tree->nodes.items),
				       .time_ns = row_number(row, 1) };
	if (!process->has_exec || failure.time_ns > process->exec_ns) {
		failure.path = column_text(tree, row, 2);
		failure.error = column_text(tree, row, 3);
		map_put(&tree->failed_execs, failure);
	}
	return true;
}

static int compare_starts(const void *left, const void *right, void *context)
{
	const struct process_node *nodes = context;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(nodes[a].start_ns, nodes[b].start_ns) ?: COMPARE(a, b);
}

static int64_t wall_without_children(const struct process_tree *tree, uint32_t id)
{
	const struct process_node *process = &tree->nodes.items[id];
	int64_t alone = 0, covered_to = process->start_ns;
	for (uint32_t i = 0; i < process->child_count; i++) {
		const struct process_node *child =
			&tree->nodes.items[process_children(tree, id)[i]];
		alone += clamp(child->start_ns, covered_to, process->end_ns) - covered_to;
		covered_to = clamp(child->end_ns, covered_to, process->end_ns);
	}
	return alone + process->end_ns - covered_to;
}

// Ids are nearly always in order of start already.
static void sort_children(struct process_tree *tree, const struct process_node *parent)
{
	uint32_t *children = tree->children.items + parent->first_child;
	for (uint32_t i = 1; i < parent->child_count; i++) {
		if (compare_starts(&children[i - 1], &children[i], tree->nodes.items) > 0) {
			qsort_r(children, parent->child_count, sizeof(*children), compare_starts,
				tree->nodes.items);
			return;
		}
	}
}

// Each node's children get their room in one pass, and are put there from the last in another. A
// child has a higher id than its parent, so by then the parent has them all.
static void link_nodes(struct process_tree *tree)
{
	struct process_node *nodes = tree->nodes.items;
	array_reserve(&tree->children, tree->nodes.count);
	array_each(node, tree->nodes) {
		array_resize(&tree->children, tree->children.count + node->child_count);
		node->first_child = (uint32_t)tree->children.count;
	}
	for (uint32_t id = (uint32_t)tree->nodes.count; id-- > 0;) {
		sort_children(tree, &nodes[id]);
		if (id) {
			nodes[id].own_wall_ns = wall_without_children(tree, id);
			tree->children.items[--nodes[nodes[id].parent].first_child] = id;
		}
	}
}

static int compare_replaced(const void *left, const void *right)
{
	const struct replaced_exec *a = left, *b = right;
	return COMPARE(a->process, b->process) ?: COMPARE(a->time_ns, b->time_ns);
}

// What a process's latest exec before some time ran, or 0 if it had none yet.
static uint32_t invocation_at(const struct loader *loader, uint32_t id, int64_t time_ns)
{
	const struct process_node *node = &loader->tree->nodes.items[id];
	if (node->exec_ns <= time_ns || (node->began_earlier && !node->has_several_execs))
		return node->invocation;
	if (!node->has_several_execs)
		return 0;
	size_t first = array_count_up_to(loader->replaced, process, id - 1),
	       end = array_count_up_to(loader->replaced, process, id);
	struct replaced_exec_array own = { .items = loader->replaced.items + first,
					   .count = end - first };
	size_t count = array_count_up_to(own, time_ns, time_ns);
	return count ? own.items[count - 1].invocation : 0;
}

// A process begins by running what its parent ran at the fork, which may not be the parent's last.
static void inherit_invocations(struct loader *loader)
{
	struct process_node_array nodes = loader->tree->nodes;
	OWNED(free) uint32_t *inherited = memory_zeroed(nodes.count, sizeof(*inherited));
	array_sort(&loader->replaced, compare_replaced);
	for (uint32_t id = 1; id < nodes.count; id++) {
		struct process_node *node = &nodes.items[id];
		inherited[id] = invocation_at(loader, node->parent, node->start_ns)
					?: inherited[node->parent];
		if (process_is_forked(node))
			node->invocation = inherited[id];
		else if (node->has_exec && !node->has_several_execs)
			node->earlier_invocation = inherited[id];
	}
}

static struct ember_error *load_execs(struct reader *reader, struct process_tree *tree)
{
	struct loader loader = { .tree = tree };
	struct ember_error *error = reader_each(
		reader,
		"SELECT process_id, time_ns, cwd, argv, CASE WHEN argv_bytes NOT NULL THEN hex(argv_bytes) END, "
		"path, is_cut, is_earlier FROM execs",
		load_exec, &loader);
	inherit_invocations(&loader);
	array_free(&loader.first_invocations);
	map_free(&loader.other_invocations);
	array_free(&loader.replaced);
	return error
		       ?: reader_each(reader,
				      "SELECT process_id, time_ns, path, error FROM failed_execs",
				      load_failed_exec, tree);
}

struct ember_error *process_tree_load(struct reader *reader, struct process_tree **ret)
{
	OWNED(process_tree_destroy) struct process_tree *tree = NEW(struct process_tree);
	tree->duration_ns = clamp(reader_info_number(reader, "duration_ns"), 1, ROW_NUMBER_LIMIT);
	tree->cpus = clamp(reader_info_number(reader, "cpus"), 1, UINT16_MAX);
	const char *empty = text_pool_add(&tree->texts, "");
	array_push(&tree->nodes, (struct process_node){ .name = empty,
							.cgroup = empty,
							.title = empty,
							.end_ns = tree->duration_ns });
	array_push(&tree->invocations, (struct invocation){ .directory = empty,
							    .arguments = empty,
							    .argument_bytes = empty,
							    .path = empty });
	array_push(&tree->thread_processes, 0);
	array_push(&tree->quotas, (struct quota_node){ .cores = (double)tree->cpus });
	TRY(reader_each(reader,
			"SELECT id, parent_id, quota_ns, period_ns FROM cpu_quotas ORDER BY id",
			load_quota, tree));

#define X(name, sql) ", " sql
	TRY(reader_each(reader, "SELECT id" PROCESS_COLUMNS(X) " FROM processes ORDER BY id",
			load_process, tree));
#undef X
	TRY(reader_each(reader, "SELECT process_id, id FROM thread ORDER BY id", load_thread,
			tree));
	TRY(reader_each(reader, "SELECT process_id, time_ns FROM stop_signals", load_stop_signal,
			tree));
	TRY(load_execs(reader, tree));
	link_nodes(tree);
	*ret = TAKE(tree);
	return NULL;
}

void process_tree_destroy(struct process_tree *tree)
{
	if (!tree)
		return;
	array_free(&tree->nodes);
	array_free(&tree->children);
	array_free(&tree->thread_processes);
	array_free(&tree->invocations);
	array_free(&tree->quotas);
	map_free(&tree->failed_execs);
	text_pool_destroy(tree->texts);
	free(tree);
}

const struct failed_exec *process_failed_exec(const struct process_tree *tree, uint32_t id)
{
	return map_find(&tree->failed_execs, id);
}

bool process_ran_children_side_by_side(const struct process_tree *tree, uint32_t id)
{
	const struct process_node *longest = NULL; // the one that has ended last so far
	for (uint32_t i = 0; i < tree->nodes.items[id].child_count; i++) {
		const struct process_node *child =
			&tree->nodes.items[process_children(tree, id)[i]];
		bool is_piped =
			longest && child->stdin_pipe && child->stdin_pipe == longest->stdout_pipe;
		if (longest && !is_piped && longest->end_ns - child->start_ns > LEAST_OVERLAP &&
		    process_wall_ns(child) > LEAST_OVERLAP)
			return true;
		if (!longest || child->end_ns > longest->end_ns)
			longest = child;
	}
	return false;
}
