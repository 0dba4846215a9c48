// The processes and threads in scope, kept up to date from the kernel's records.
//
// Records of forks, execs, renames, exits and mappings go in. Out come `struct event`s for the
// sink, and the threads and address spaces that samples and calls refer to. Records can be lost, so
// a thread whose start was never seen is created when it is first mentioned.
#pragma once

#include "base/array.h"
#include "capture/files/files.h"
#include "model/counters.h"

struct processes;

// `files` is NULL when no stacks are taken, and then no mappings are kept.
struct processes *processes_create(const struct settings *settings, struct files *files,
				   const struct capture_sink *sink, struct cpu_counters *counters);
void processes_destroy(struct processes *processes);

// Takes a record of a task's lifecycle, or of its files and mappings.
void processes_handle(struct processes *processes, const struct record_header *header, size_t size);

// The thread that a record is about. If its start was lost, it is made now.
struct thread *processes_thread(struct processes *processes, const struct record_header *header);

// Whether a record is about a thread that has just gone. Another CPU can be making one as the
// thread leaves the scope, and it must not bring the thread back. Call this on every record, first.
bool processes_is_late(struct processes *processes, const struct record_header *header);

// Returns NULL unless the thread is known.
struct thread *processes_find_thread(struct processes *processes, const struct task_identity *who);

// Returns NULL unless the process is in scope and running.
struct process *processes_find(struct processes *processes, uint32_t pid);

// The object that stands for all of a process's generated code.
struct object *processes_generated_code(struct processes *processes, struct process *process);

bool processes_are_running(const struct processes *processes);

void processes_note_sample(struct processes *processes, struct thread *thread, uint64_t cgroup_id);

// Reads from /proc the titles of the processes that have begun their programs since `since_ns`. The
// kernel reports a title only at a sample or an exit, and an idle process has neither.
void processes_read_titles(struct processes *processes, struct programs *programs,
			   int64_t since_ns);

// Returns the kernel's addresses of all threads, or of those that were sampled since the last
// restart.
struct u64_array processes_tasks(const struct processes *processes, bool only_sampled);
void processes_restart_usage(struct processes *processes);

// The next report of each thread's usage is the last that counts.
void processes_note_stop(struct processes *processes);
