// What each selected thread did with its time, and the groups of like threads that a report shows.
//
// Load the table, add the samples and any waits (wait_findings.h), and then group it.
#pragma once

#include "analysis/selection.h"
#include "analysis/threads/call_site.h"

// Sums are unsigned so that those of a hostile recording wrap around, and do no more harm.
struct thread_times {
	uint64_t cpu_ns, runnable_ns; // over whole lives, even if the selection cuts time
	uint64_t throttled_ns; // the part of `runnable_ns` for which a CPU quota held them back
	uint64_t blocked_ns; // without recorded waits, what is left of those lives
	uint64_t waited_ns[WAIT_KIND_COUNT]; // the parts of that; all 0 without recorded waits
};

struct thread_row {
	uint32_t process, tid;
	const char *name;
	const char *task; // the function that it was started to run, or NULL
	uint64_t life_ns;
	struct thread_times times;
	uint64_t held_ns; // for which it was held up, or held up another thread
	bool is_selected, is_idle;
	bool is_titled; // its name is the title of its process
	uint32_t group;
};

// The function with the most samples, counting those of the kernel code that it calls, and for a
// script's function, of the native code.
struct hottest {
	const char *function; // NULL if there are too few samples to tell
	double share;
};

struct thread_group {
	const char *name; // with "*" for each number in which its threads differ
	const char *program;
	const char *task; // tells apart threads that have only their program's name; or NULL
	struct u32_array threads; // ids
	struct thread_times times;
	struct hottest hottest;
	uint64_t activity_ns; // what the groups are ordered by
	bool is_idle, is_titled;
};

struct thread_table {
	ARRAY(struct thread_row) rows; // by id, so item 0 stands for "none"
	ARRAY(struct thread_group) groups; // the most active first, and the idle last
	MAP(PAIR(uint64_t, struct hottest)) hottest_by_process; // empty if threads were chosen
	bool has_waits, is_of_chosen_threads;
	struct text_pool *texts;
};

// The selection must have been applied.
struct ember_error *thread_table_load(struct reader *reader, const struct selection *selection,
				      struct thread_table *ret);

// `samples` must have been loaded `by_thread`, and outlive the table.
void thread_table_group(struct thread_table *table, const struct process_tree *tree,
			const struct profile *samples);
void thread_table_deinit(struct thread_table *table);

// Fails, with a list of the threads, if the selection names a thread and none matches. The
// selection must have been applied.
struct ember_error *thread_choice_check(struct reader *reader, const struct selection *selection);
