// What stands out among the selected processes: the critical path and its phases, the programs that
// cost most, repeated commands and failures. The text report and the HTML page both show these.
#pragma once

#include "analysis/critical_path.h"
#include "analysis/process_group.h"

// Sums are unsigned so that those of a hostile recording wrap around, and do no more harm.
struct program_total {
	const char *key; // its name
	uint64_t runs, wall_ns, cpu_ns, path_ns; // the last is its time on the critical path
	int64_t max_rss_bytes;
};

// The most notable first.
struct findings {
	struct path_step_array path; // in time order
	struct process_group_array path_processes; // each with all its time on the path
	struct process_group_array phases; // subtrees with much of the path, in order of start
	ARRAY(struct program_total) programs;
	struct u32_array slowest; // by their time without a running child
	struct u32_array largest; // by peak memory
	struct process_group_array repeats; // of one command in one directory
	struct process_group_array failures; // of one command, in one way
	uint32_t command;
	// A process in which the command mostly waited, perhaps for a daemon.
	uint32_t waiting_client;
	uint64_t count, earlier_count, running_count, failed_count, cpu_ns, runnable_ns, path_ns;
	uint64_t throttled_ns; // the part of `runnable_ns` that quotas caused
};

struct findings findings_collect(const struct selection *selection);
// Quicker for many processes, since it puts only the first `rows` of `path_processes` in order, and
// lists only that many of the `slowest` and `largest`.
struct findings findings_collect_first(const struct selection *selection, size_t rows);
void findings_deinit(struct findings *findings);

// How to include the work of the daemon that `program` is a client of, or of one in general.
const char *daemon_advice(const char *program);
