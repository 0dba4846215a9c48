// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The interface between the BPF programs and user space: the settings that go in before loading,
// and the counters and ring records that come out. Both sides compile this file.
//
// Every record begins with a `struct record_header`. Many end in an array that is sent only as far
// as it is filled. A sample may take several records, of which the sample itself comes last. A
// "cold" sample is one whose stack user space has to finish unwinding.
#pragma once

#include "unwind/registers.h"

#define TASK_NAME_SIZE 16
#define TITLE_SIZE 256
#define PATH_SIZE 4096
#define KERNEL_MAX_DEPTH 127

// Stacks are copied in pieces that no page boundary crosses, on any architecture.
#define STACK_PIECE_SIZE 4096
// A copy reaches this far up the stack, and takes as many pieces as there are slots.
#define STACK_COPY_REACH (4 * 1024 * 1024)
#define STACK_PIECE_SLOTS 256

// The kernel lets a new image have up to 6 MiB of arguments and environment.
#define STRINGS_LIMIT (6 * 1024 * 1024)
#define STRINGS_PIECE_SIZE 16384

// Programs interrupt and preempt one another, so each CPU has several sets of scratch memory,
// called lanes. The first is the sampler's, whatever the event, since the kernel runs only one
// perf event's program at a time on a CPU. If waits are recorded, the next three are theirs. A
// probe claims any other.
#define SAMPLER_LANE 0
#define WAIT_LANE 1
#define WAKER_LANE 2
#define ADOPTION_LANE 3
#define LANE_LIMIT 32

// How many perf events can be sampled at once. X(position) for each.
#define EVENT_LIMIT 8
#define EVENT_POSITIONS(X) \
	X(0)               \
	X(1)               \
	X(2)               \
	X(3)               \
	X(4)               \
	X(5)               \
	X(6)               \
	X(7)

struct event_settings {
	uint64_t period; // that was asked for, where `estimates_skips`
	bool is_clock;
	bool estimates_skips; // every period of the event should reach the sampler
	bool period_varies;
	bool is_precise;
	bool with_branches;
};

// What totals can be kept by, besides the values of a probe.
enum key_part {
	KEY_PID = 1 << 0,
	KEY_TID = 1 << 1,
	KEY_COMM = 1 << 2,
	KEY_PROGRAM = 1 << 3,
	KEY_STACK = 1 << 4,
	KEY_PROBE = 1 << 5, // they always are; this only shows it
};

// Fixed before the programs are loaded.
struct settings {
	uint64_t cgroup_id; // 0 unless a cgroup is in scope
	uint64_t signature_bits; // see struct unwind_registers
	uint32_t pid_namespace; // its inode number; PIDs are given as seen from there
	uint32_t ring_size;
	uint32_t page_shift;
	uint32_t kernel_depth_limit;
	uint32_t lane_count;
	uint32_t own_pid;
	// The capture's list of sources (model/source.h) has the events, and then these three.
	struct event_settings events[EVENT_LIMIT];
	uint8_t source_of_waits, source_of_wakers, source_of_calls;
	bool with_stacks;
	bool with_waits;
	bool all_tasks;
	bool with_arguments;
	bool with_titles;
	bool with_quotas;
	bool with_environment;
	bool with_failed_execs;
	bool with_accesses;
	bool with_memory;
	bool with_stop_signals;
	bool without_children;
	bool has_standbys; // see standby.h
	// Of probes.
	bool has_cookies; // the kernel tells a program what it was attached for
	bool may_sleep; // a uprobe may wait for a page
	bool has_tracepoint_cookies;
	bool probes_take_stacks;
	bool probes_take_branches;
	bool probes_match_strings;
	bool probes_read_paths, probes_read_addresses;
	bool probes_are_summed;
	bool probes_are_keyed; // see totals.h
	bool probes_time_spans;
	bool uprobes_see_returns;
	uint8_t key_parts; // a set of `enum key_part`s
	uint64_t key_seed[4];
};

SHARED_INLINE uint32_t first_probe_lane(bool with_waits)
{
	return (with_waits ? ADOPTION_LANE : SAMPLER_LANE) + 1;
}

// What only the kernel can count, for each CPU. X(constant, name in a recording).
#define KERNEL_COUNTERS(X)                                         \
	X(COUNTER_SAMPLES_TAKEN, "samples.taken")                  \
	X(COUNTER_SAMPLES_LOST, "samples.lost")                    \
	X(COUNTER_SAMPLES_SKIPPED, "samples.skipped")              \
	X(COUNTER_CLOCK_TAKEN, "clock_ticks.taken")                \
	X(COUNTER_CLOCK_SKIPPED, "clock_ticks.skipped")            \
	X(COUNTER_MAPPINGS_LOST, "mappings.lost")                  \
	X(COUNTER_KERNEL_STACKS_FAILED, "kernel_stacks.failed")    \
	X(COUNTER_KERNEL_STACKS_CUT, "kernel_stacks.cut")          \
	X(COUNTER_SCRIPTS_UNKNOWN, "interpreted.unknown_version")  \
	X(COUNTER_SCRIPTS_UNREADABLE, "interpreted.unreadable")    \
	X(COUNTER_SCRIPTS_LOST, "interpreted.lost")                \
	X(COUNTER_WAITS_LOST, "waits.lost")                        \
	X(COUNTER_WAITS_UNENDED, "waits.end_unseen")               \
	X(COUNTER_WAIT_STACKS_DEFERRED, "wait_stacks.deferred")    \
	X(COUNTER_BRANCHES_LOST, "branch_records.lost")            \
	X(COUNTER_STARTS_LOST, "events.lost.start")                \
	X(COUNTER_EXECS_LOST, "events.lost.exec")                  \
	X(COUNTER_FAILED_EXECS_LOST, "events.lost.failed_exec")    \
	X(COUNTER_RENAMES_LOST, "events.lost.rename")              \
	X(COUNTER_SIGNALS_LOST, "events.lost.stop_signal")         \
	X(COUNTER_EXITS_LOST, "events.lost.exit")                  \
	X(COUNTER_USAGE_LOST, "usage_reports.lost")                \
	X(COUNTER_USAGE_MISSED, "usage_reports.missed")            \
	X(COUNTER_ACCESSES_LOST, "file_accesses.lost")             \
	X(COUNTER_ACCESSES_UNREADABLE, "file_accesses.unreadable") \
	X(COUNTER_ACCESSES_32_BIT, "file_accesses.32_bit")         \
	X(COUNTER_CALLS_LOST, "calls.lost.ring_full")              \
	X(COUNTER_CALLS_UNPAIRED, "calls.lost.too_many_open")      \
	X(COUNTER_CALLS_WITHOUT_LANE, "calls.lost.nested")         \
	X(COUNTER_CALLS_UNIDENTIFIED, "calls.lost.unidentified")   \
	X(COUNTER_CALLS_WITHOUT_KEY, "calls.lost.too_many_keys")   \
	X(COUNTER_CALL_STACKS_LOST, "call_stacks.lost")            \
	X(COUNTER_CALLS_32_BIT, "calls.32_bit")                    \
	X(COUNTER_RETURNS_UNSEEN, "calls.return_unseen")           \
	X(COUNTER_TASKS_UNTRACKED, "events.lost.untracked_task")

enum kernel_counter {
#define X(constant, name) constant,
	KERNEL_COUNTERS(X)
#undef X
	// The number of counters.
	KERNEL_COUNTER_COUNT,
};

enum record_type {
	RECORD_START, // struct start_record: a task was created
	RECORD_ADOPTED, // struct start_record: a task that already ran came into scope
	RECORD_STRINGS, // struct strings_record, before its exec
	RECORD_EXEC, // struct exec_record
	RECORD_FAILED_EXEC, // struct exec_record
	RECORD_RENAME, // struct rename_record
	RECORD_TITLE, // struct title_record, about a process's leader
	RECORD_QUOTA, // struct quota_record
	RECORD_EXIT, // struct usage_record
	RECORD_GONE, // struct usage_record: the last word on a task, whether freed or out of scope
	RECORD_USAGE, // struct usage_record, which user space asked for
	RECORD_FILE, // these two are in file_records.h, and come before their sample
	RECORD_MAPPINGS,
	RECORD_STACK_PIECE, // struct stack_piece_record, before its cold sample
	RECORD_BRANCHES, // struct branches_record, before its sample
	RECORD_FRAME_NOTES, // struct frame_notes_record, in runtimes.h, before its sample
	RECORD_SCRIPT_CODE, // these three are in script_records.h, and come before their sample
	RECORD_FRAME_PLACES,
	RECORD_SCRIPT_STACK,
	RECORD_COLD_SAMPLE, // struct cold_sample_record
	RECORD_SAMPLE, // struct sample_record; from a probe or a switch, before its call or wait
	RECORD_BLOCKED_THREAD, // struct cold_sample_record, with only registers and an outcome
	RECORD_WAIT, // struct wait_record, in wait_records.h
	RECORD_CALL, // struct call_record
	RECORD_ACCESS, // struct access_record, in access_records.h
	RECORD_MEMORY, // struct memory_record
	RECORD_STOP_SIGNAL, // struct signal_record, about the task that the signal is for
	RECORD_TYPE_COUNT,
};

struct task_identity {
	uint64_t task; // unique until RECORD_GONE
	uint64_t process_start_ns; // with the PID, identifies a process even after PIDs are reused
	uint32_t pid;
	uint32_t tid;
};

struct record_header {
	uint8_t type; // enum record_type
	uint8_t source; // of a stack: a position in the capture's list of sources
	uint16_t lane; // of a stack: whose scratch memory it was walked in
	uint32_t cpu;
	uint64_t time_ns;
	struct task_identity who;
};

// What one thread has used. X(field).
#define USAGE_FIELDS(X)         \
	X(cpu_ns)               \
	X(user_tick_ns)         \
	X(system_tick_ns)       \
	X(runnable_ns)          \
	X(throttled_ns)         \
	X(minor_faults)         \
	X(major_faults)         \
	X(voluntary_switches)   \
	X(involuntary_switches) \
	X(read_bytes)           \
	X(written_bytes)        \
	X(storage_read_bytes)   \
	X(storage_written_bytes)

struct usage {
#define X(field) uint64_t field;
	USAGE_FIELDS(X)
#undef X
};

// The inode numbers of standard input and output where those are pipes, or 0.
struct pipes {
	uint32_t input, output;
};

struct start_record {
	struct record_header header;
	struct task_identity parent; // the creator; of an adopted task, its parent process
	struct usage usage;
	uint64_t start_ns;
	uint64_t cgroup_id;
	char name[TASK_NAME_SIZE];
	uint32_t mount_namespace;
	uint32_t own_pid; // in its innermost namespace
	uint32_t uid;
	bool shares_memory; // with its creator, as after vfork
	bool is_kernel_thread;
	bool is_command;
};

struct strings_record {
	struct record_header header;
	uint32_t is_environment;
	char bytes[STRINGS_PIECE_SIZE]; // sent only as far as it is filled
};

struct exec_record {
	struct record_header header;
	uint64_t max_rss_pages; // so far, in the images before this one
	uint64_t cgroup_id;
	uint32_t arguments_size; // what the strings records should add up to
	uint32_t environment_size;
	uint32_t uid;
	uint32_t mount_namespace;
	struct pipes pipes;
	int32_t error; // of a failed exec
	bool directory_cut;
	char name[TASK_NAME_SIZE];
	// The path, then the components of the working directory from its last to its first. Each
	// ends in a NUL, and the record ends with them.
	char paths[2 * PATH_SIZE + 256];
};

struct rename_record {
	struct record_header header;
	char name[TASK_NAME_SIZE];
};

// What stands in place of a process's first argument.
struct title_record {
	struct record_header header;
	union {
		char text[TITLE_SIZE];
		uint64_t words[TITLE_SIZE / sizeof(uint64_t)];
	};
};

#define QUOTA_LIMIT 8

// A cgroup's tasks may together run for `quota_us` in each `period_us`.
struct cpu_quota {
	uint64_t cgroup_id; // in the hierarchy that has the cpu controller, of either version
	uint32_t quota_us, period_us;
};

// The quotas that a task is under, innermost first, and then zeros.
struct cpu_quotas {
	struct cpu_quota each[QUOTA_LIMIT];
};

struct quota_record {
	struct record_header header;
	struct cpu_quotas quotas;
};

// How much of a process is resident.
struct memory_record {
	struct record_header header;
	uint64_t anonymous_pages; // with shared memory
	uint64_t file_pages;
};

struct signal_record {
	struct record_header header;
	uint64_t signal;
};

struct usage_record {
	struct record_header header;
	struct usage usage;
	uint64_t max_rss_pages;
	// These four are set if `ends_process` is.
	uint64_t cgroup_id;
	struct pipes pipes;
	int32_t wait_status;
	bool oom_victim;
	bool ends_process;
	bool is_freed; // rather than still alive, and out of scope
	bool has_open_calls;
};

struct sample_record {
	struct record_header header;
	union {
		uint64_t weight; // from a perf event
		uint64_t woken_task; // from a waker
	};
	uint64_t cgroup_id; // only from a perf event
	uint64_t tag; // what joins it to the rest: a call's `stack_id`, or a wait's `start_ns`
	uint8_t outcome; // enum walk_outcome
	bool recovered; // a rule on the way was worked out from the code
	uint32_t kernel_depth;
	uint32_t user_depth;
	// Kernel frames, then user frames, each leaf first. The record ends with them.
	uint64_t frames[KERNEL_MAX_DEPTH + WALK_MAX_DEPTH];
};

#define BRANCH_LIMIT 64
#define BRANCH_ENTRY_SIZE 24

struct branches_record {
	struct record_header header;
	uint64_t size;
	uint8_t entries[BRANCH_LIMIT *
			BRANCH_ENTRY_SIZE]; // the kernel's `struct perf_branch_entry`
};

// The outer frames of a stack seldom change. So for each lane, both sides keep a direct-mapped
// cache of the pieces last sent. A record for an unchanged piece is sent without its `words`.
SHARED_INLINE unsigned stack_piece_slot(uint64_t address)
{
	return address / STACK_PIECE_SIZE % STACK_PIECE_SLOTS;
}

struct stack_piece_record {
	struct record_header header;
	uint64_t address;
	uint64_t words[STACK_PIECE_SIZE / sizeof(uint64_t)];
};

// A walk that user space has to finish, from the last frame of `sample`.
struct cold_sample_record {
	struct record_header header;
	struct unwind_registers registers;
	uint64_t file; // the id of the one that holds the last frame, if the walk found it
	uint64_t thread_pointer; // only of a blocked thread
	uint8_t if_unreadable; // enum walk_outcome: why a word would be missing from the copy
	struct sample_record sample;
};

enum adopt_mode {
	ADOPT_IF_COVERED, // by the cgroup, or because all tasks are
	ADOPT_AND_FOLLOW, // with its descendants
	ADOPT_NEVER, // only look for it
};

// What the adopt program returns.
enum adoption {
	ADOPTION_NO_SUCH_TASK,
	ADOPTION_NONE,
	ADOPTION_NEW,
	ADOPTION_KNOWN,
};
