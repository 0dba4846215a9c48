// The processes of a recording, loaded into memory as a tree, with what each ran, used and how it
// ended. Loading checks the ids and clamps the times, so that other code can use them even if the
// file is damaged.
#pragma once

#include <signal.h>

#include "base/map.h"
#include "recording/reader.h"

// What a process last ran. Processes that ran the same thing in the same place share one.
struct invocation {
	const char *directory;
	const char *arguments; // a JSON array; empty if they were not recorded
	const char *argument_bytes; // in hexadecimal, each with its NUL; empty if all are UTF-8
	const char *path;
	// These are wide, because a map's key must have no padding.
	uint32_t is_cut; // the end of its arguments or environment is missing
	uint32_t is_earlier; // it was already running when it was first seen
};

struct process_node {
	const char *name;
	const char *cgroup; // empty if it is not known
	const char *title; // that it gave itself, or empty. To show it, use process_title()
	uint32_t quota; // the innermost that it was under, or 0
	uint32_t pid;
	uint32_t parent; // always a lower id; 0 for a root
	uint32_t first_child, child_count; // in `children`
	uint32_t invocation; // its own, or without an exec, its parent's at the fork; 0 if unknown
	uint32_t earlier_invocation; // before its last exec
	int64_t exec_ns;
	uint32_t stdin_pipe, stdout_pipe;
	int64_t start_ns, end_ns; // clamped to the recording
	int64_t own_wall_ns; // the part of that in which no child was running
	int64_t cpu_ns, runnable_ns, max_rss_bytes;
	int64_t throttled_ns; // the part of `runnable_ns` for which a quota held it back
	int exit_code, signal;
	uint32_t thread_count;
	bool has_exec, is_command, began_earlier, still_running, core_dumped, oom_killed;
	bool has_several_execs;
	bool max_rss_inherited; // its peak is that of the process that it was copied from
	bool had_stop_signal; // SIGINT, SIGQUIT or SIGTERM, shortly before it ended
	bool is_selected;
};
DEFINE_ARRAY(process_node_array, struct process_node);

// A failed exec that no successful one followed.
struct failed_exec {
	uint32_t key; // the process
	const char *path, *error;
	int64_t time_ns;
};

struct quota_node {
	uint32_t parent; // always a lower id
	double cores;
};

struct process_tree {
	// Nodes are indexed by id, and node 0 is the parent of the roots.
	struct process_node_array nodes;
	ARRAY(uint32_t) children; // of each node in turn, in order of start
	struct u32_array thread_processes; // by the thread's id; item 0 is 0
	ARRAY(struct invocation) invocations;
	MAP(struct failed_exec) failed_execs;
	int64_t duration_ns;
	int64_t cpus;
	ARRAY(struct quota_node) quotas; // by id. Item 0 is the machine
	struct text_pool *texts;
	struct redactor *redactor; // borrowed. Unless NULL, labels and commands hide secrets
};

struct ember_error *process_tree_load(struct reader *reader, struct process_tree **ret);
void process_tree_destroy(struct process_tree *tree);
DEFINE_OWNED(struct process_tree *, process_tree_destroy)

// Returns NULL unless the last exec that the process tried failed.
const struct failed_exec *process_failed_exec(const struct process_tree *tree, uint32_t id);

static inline int64_t process_wall_ns(const struct process_node *process)
{
	return process->end_ns - process->start_ns;
}

// How long it was neither running nor waiting for a CPU. Too low if it has several threads.
static inline int64_t process_blocked_ns(const struct process_node *process)
{
	return process_wall_ns(process) - process->cpu_ns - process->runnable_ns;
}

// It began within the recording, and only ever ran its parent's program.
static inline bool process_is_forked(const struct process_node *process)
{
	return !process->has_exec && !process->began_earlier;
}

// Its peak of memory, or 0 if that was only inherited.
static inline int64_t process_own_peak(const struct process_node *process)
{
	return process->max_rss_inherited ? 0 : process->max_rss_bytes;
}

static inline bool process_has_failed(const struct process_node *process)
{
	return process->exit_code || process->signal;
}

static inline bool process_has_crashed(const struct process_node *process)
{
	int signal = process->signal;
	return process->oom_killed || process->core_dumped || signal == SIGSEGV ||
	       signal == SIGABRT || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
}

// Shells and Java catch these signals, and exit with 128 and the signal's number.
static inline bool process_was_told_to_stop(const struct process_node *process)
{
	int signal = process->signal ?: process->exit_code - 128;
	return !process->oom_killed && (process->had_stop_signal || signal == SIGTERM ||
					signal == SIGKILL || signal == SIGINT || signal == SIGHUP);
}

static inline const struct invocation *process_invocation(const struct process_tree *tree,
							  uint32_t id)
{
	return &tree->invocations.items[tree->nodes.items[id].invocation];
}

// Where it last ran a program; empty if that is not known.
static inline const char *process_directory(const struct process_tree *tree, uint32_t id)
{
	return process_invocation(tree, id)->directory;
}

static inline const uint32_t *process_children(const struct process_tree *tree, uint32_t id)
{
	return tree->children.items + tree->nodes.items[id].first_child;
}

// Children that a pipe joins do not count.
bool process_ran_children_side_by_side(const struct process_tree *tree, uint32_t id);
