// Loads the BPF programs through libbpf's skeleton, and is the capture's handle on them.
//
// It loads only the programs that the options need, and sizes their maps. Some programs are
// attached to nothing: user space runs them with BPF_PROG_TEST_RUN, to look at or change a task
// from inside the kernel. Many functions below are wrappers for such a run, or for a map update.
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "bpf/script_records.h"
#include "capture/loader/probe_programs.h"
#include "model/counters.h"
#include "unwind/address_space.h"
#include "unwind/tables.h"

struct programs_options {
	struct settings settings;
	uint32_t task_limit;
	uint32_t table_cells; // 0 without stacks
	size_t event_count; // 0 without samples
	bool reports_mappings; // whether programs_report_mapping() will be called
	struct probe_setup probe_setup; // updated if fentry programs turn out not to load
	const char *btf; // or NULL for the kernel's own
	bool exit_has_memory; // set in loading: sched_process_exit comes before the memory is freed
};

struct programs;

// Attaches every program but the sampler, which perf events run, and those of probes.
struct ember_error *programs_create(struct programs_options *options, struct programs **ret);
void programs_destroy(struct programs *programs);

struct program_arguments {
	uint64_t each[6];
};

// Runs one of the programs that are attached to nothing. Returns its result, or -1 with errno set.
int program_run(int fd, struct program_arguments arguments);

// How far our CLOCK_MONOTONIC is ahead of the kernel's, in a time namespace.
int64_t programs_clock_offset_ns(const struct programs *programs);

struct skeleton *programs_skeleton(const struct programs *programs);
int programs_ring_fd(const struct programs *programs);
// The program for the perf event at that position.
int programs_sampler_fd(const struct programs *programs, size_t event);

// The memory that the sampler reads its tables from.
struct table_memory programs_table_memory(struct programs *programs);

// Lets the sampler find a file's table. Returns false if it can hold no more files.
bool programs_add_file(struct programs *programs, uint64_t file, struct table_handle handle);
void programs_remove_file(struct programs *programs, uint64_t file);

// Has the kernel describe the file the next time that it is used. Any thread may call this.
void programs_describe_again(struct programs *programs, uint64_t file);

// Describes an interpreter. Returns false if the number is too high.
bool programs_add_runtime(struct programs *programs, uint32_t number,
			  const struct runtime_layout *layout);
void programs_tell_interpreter(struct programs *programs, const struct task_identity *who,
			       int64_t time_ns, const struct mapping *code, uint32_t number);
// Makes the kernel describe every interpreted function anew.
void programs_forget_codes(struct programs *programs);

// Begins to measure throttling, once the programs have met a CPU quota. Call it after each wake-up.
struct ember_error *programs_watch_quotas(struct programs *programs);

// Whether a title just read from /proc is that of the program which the process ran at `time_ns`.
bool programs_confirm_title(struct programs *programs, const struct task_identity *who,
			    int64_t time_ns);

// While `tid` is not 0, the next child of that thread is the command.
void programs_set_launcher(struct programs *programs, pid_t tid);

// Brings an existing thread into scope: see the adopt program.
struct ember_error *programs_adopt(struct programs *programs, pid_t tid, enum adopt_mode mode,
				   enum adoption *ret);

// For an adopted thread: has its mapping at `address` sent.
void programs_report_mapping(struct programs *programs, pid_t tid, uint64_t address);

// These take a set of `enum wait_request`. The second returns whether the task is waiting.
void programs_inspect_thread(struct programs *programs, pid_t tid, unsigned request);
bool programs_inspect_wait(struct programs *programs, uint64_t task, unsigned request);
// Whether the task is still in the wait that began then.
bool programs_wait_lasts(struct programs *programs, uint64_t task, uint64_t start_ns);

// Lets no more tasks enter the scope.
void programs_stop(struct programs *programs);

// Takes a task out of scope, which sends its last record. Returns false when none is left.
bool programs_release_task(struct programs *programs);

// Sends a record of what a task has used so far.
void programs_report_usage(struct programs *programs, uint64_t task);

// Keeps the counts of missed events close to the truth. Call it a few times a second.
void programs_note_misses(struct programs *programs);

// Copies the kernel's counts into an array with an item for each possible CPU.
void programs_read_counters(struct programs *programs, struct cpu_counters_array cpus);

// How often the kernel skipped a program, as it does if that is already running on the same CPU.
struct bpf_program;
uint64_t programs_count_misses(const struct bpf_program *program);

// Gives a number to what a runtime needs for its steps in one process, and then gives a process its
// numbers, unless it has run another program since `time_ns`.
bool programs_set_attachment(struct programs *programs, uint32_t number,
			     const struct attachment *attachment);
bool programs_tell_attachments(struct programs *programs, const struct task_identity *who,
			       int64_t time_ns, const uint32_t numbers[RUNTIME_SLOTS]);
