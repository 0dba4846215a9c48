// What a capture tells its consumer. Times are CLOCK_MONOTONIC. Pointers are valid during the call.
#pragma once

#include "base/array.h"
#include "bpf/records.h"
#include "bpf/totals.h"
#include "model/file_access.h"
#include "model/source.h"
#include "model/wait.h"
#include "probe/values.h"
#include "runtime/script_frames.h"
#include "symbols/kernel.h"
#include "unwind/address_space.h"

enum process_origin {
	ORIGIN_FORK,
	ORIGIN_VFORK, // shared its parent's memory, as posix_spawn does
	ORIGIN_EARLIER, // was running before it came into scope
	ORIGIN_UNSEEN, // the record of its start was lost
};

#define WAIT_STATUS_UNKNOWN (-1)

struct process {
	uint64_t id, parent_id; // from 1; 0 if the parent is not in scope
	uint32_t pid, parent_pid;
	enum process_origin origin;
	bool is_command, is_kernel_thread;
	char *name; // of its program
	char *title; // that it has written over its arguments, or NULL
	int64_t start_ns, end_ns; // the end is 0 while it runs
	int wait_status;
	bool oom_killed;
	struct pipes pipes;
	struct usage usage; // of all its threads, while in scope
	uint64_t max_rss_bytes;
	uint64_t
		inherited_rss_bytes; // the peak before its last exec, which the kernel carries over

	uint64_t identity_ns; // tells it from others with its PID
	unsigned thread_count;
	uint32_t mount_namespace;
	struct address_space *space;
	uint64_t cgroup_id; // as of its start, or its last exec, sample or exit
	char *cgroup; // or NULL
	struct cpu_quotas quotas; // as of its start, or its last exec or sample
	int64_t quotas_ns; // when it first saw those
	char *first_argument; // before any title, or NULL if that is not known
	uint32_t own_pid, uid; // the first as its own namespace has it
	int64_t program_start_ns;
	struct object *generated_code; // NULL until its program has been seen to run any
	struct object *inherited_code; // that of the process that it is a copy of, or NULL
	bool has_own_image; // it is no longer such a copy
};

// The kernel counts user and system time in ticks, which a short process never meets. So, as it
// does for wait4(), the exact CPU time is split in the ratio of the ticks, and without any, is all
// user.
static inline uint64_t usage_system_ns(const struct usage *usage)
{
	uint64_t ticks = usage->user_tick_ns + usage->system_tick_ns;
	return ticks ? (uint64_t)((unsigned __int128)usage->cpu_ns * usage->system_tick_ns / ticks)
		     : 0;
}

// Whether the peak is only that of the process that this one was copied from.
static inline bool process_peak_is_inherited(const struct process *process)
{
	return process->max_rss_bytes && process->max_rss_bytes == process->inherited_rss_bytes;
}

struct thread {
	uint64_t id;
	uint32_t tid;
	struct process *process;
	char name[TASK_NAME_SIZE];
	int64_t start_ns, end_ns;
	struct usage usage; // while in scope

	struct task_identity who;
	bool was_sampled; // since the capture was last cut
	bool is_waker; // so a wait may name it after it has gone
	bool has_final_usage; // as of when the capture stopped
	struct usage reported; // what the kernel last said
	uint64_t strings_ns; // the exec that the next two arrays belong to
	struct char_array arguments, environment;
};

// Strings that each end in a NUL.
struct string_list {
	const char *bytes; // NULL if they were not recorded
	size_t size;
	bool is_cut;
};

struct exec {
	const char *path;
	const char *directory; // NULL if unknown; begins with "..." if it was cut
	struct string_list arguments, environment;
	uint32_t uid;
	int error; // why it failed, or 0
	bool is_earlier; // happened before the process came into scope, and was read from /proc
};

enum event_kind {
	EVENT_PROCESS_START,
	EVENT_THREAD_START,
	EVENT_EXEC,
	EVENT_FAILED_EXEC,
	EVENT_RENAME,
	EVENT_TITLE, // the process has a new one, or no longer has one
	EVENT_THREAD_EXIT,
	EVENT_PROCESS_EXIT,
	EVENT_USAGE, // the final figures of a thread, which include tearing it down
	EVENT_USAGE_SO_FAR, // only from capture_cut()
};

struct event {
	enum event_kind kind;
	int64_t time_ns;
	const struct thread *thread;
	const struct exec *exec; // for the two kinds of exec
};

struct branch {
	uint64_t from, to; // addresses, of the kernel if their top bit is set
	uint16_t cycles; // since the branch before, or 0
	bool mispredicted;
};

// A stack, as one of the capture's sources took it.
struct sample {
	int64_t time_ns;
	uint32_t cpu;
	const struct thread *thread;
	struct address_space *space; // holds the user frames
	const struct script_frames *script_frames; // holds those that are interpreted
	const struct source *source;
	uint64_t weight; // from a perf event: how much of it this stands for, in the source's unit
	uint64_t tag; // what joins it to its call or wait
	uint64_t woken_task; // of a waker
	struct address_range {
		uint64_t start, size;
	} global_lock; // of a waiter: where its interpreter keeps that, if it has one
	enum walk_outcome outcome;
	bool finished_in_kernel;
	bool recovered;
	const uint64_t *kernel_frames, *user_frames; // leaf first
	uint32_t kernel_depth, user_depth;
	const struct branch *branches; // latest first
	uint32_t branch_count;
};

// What ended a wait.
struct waker {
	enum waker_kind kind;
	// A thread has a whole stack, and an outside process none. The others have kernel frames.
	// The stack's `thread` is NULL unless the waker is a thread that has not gone since.
	struct sample stack;
	uint64_t thread_id;
	uint32_t pid, tid;
	const char *program;
};

// A time in which a thread was blocked.
struct wait {
	struct sample
		stack; // with the time of its start. The first kernel frames are emberline's own.
	const char *program;
	int64_t duration_ns;
	int64_t weight_ns; // that, and the short waits that it stands for
	bool is_open; // it had not ended when the thread left the scope, or the capture was cut
	enum wait_reason reason;
	struct waker waker;
};

struct call {
	const struct probe *probe;
	const struct thread *thread; // with an id and a PID of 0 for the idle task
	enum call_state state;
	int64_t start_ns, end_ns; // the end is 0 unless it returned
	int64_t reported_ns; // when it began, returned, or was found to be unfinished
	struct call_values values;
	// Its frames and branches, if the probe takes them. The first kernel frames are the probe's
	// own.
	struct sample stack;
	const struct total_label *label; // from the kernel, if totals are kept by key; or NULL
};

// Why a call lacks the return that was waited for, or NULL.
static inline const char *call_unfinished_reason(const struct call *call)
{
	return call->state == CALL_LEFT	  ? "return_unseen"
	       : call->state == CALL_OPEN ? "still_open"
					  : NULL;
}

// How much of a process's memory was resident at one time.
struct memory_reading {
	int64_t time_ns;
	const struct thread *thread;
	uint64_t anonymous_bytes, file_bytes;
};

// A thread's first SIGINT, SIGQUIT or SIGTERM that it did not ignore.
struct stop_signal {
	int64_t time_ns;
	const struct thread *thread;
	int signal;
};

// Any of these may be NULL. Without `call`, the kernel only adds up the calls of probes.
struct capture_sink {
	void *context;
	void (*event)(void *context, const struct event *event);
	void (*sample)(void *context, const struct sample *sample);
	// Code that the kernel generated, or with a size of 0, freed.
	void (*kernel_code)(void *context, uint64_t address, uint32_t size, const char *name);
	void (*call)(void *context, const struct call *call);
	void (*wait)(void *context, const struct wait *wait); // needed for `off_cpu`
	struct kernel_symbols *kernel; // needed with that, to tell an interrupt from a thread
	bool wants_lines; // it will read the DWARF of objects, after the capture has gone
	bool takes_examples; // `call` knows what to do if totals are kept by key
	bool wants_titles, wants_quotas;
	bool wants_all_usage; // at each cut, also of the threads that were neither sampled nor
			      // woken
	void (*access)(void *context, const struct file_access *access); // needed for `files`
	// These two are called only if the scope has nothing but commands.
	void (*memory)(void *context, const struct memory_reading *reading);
	void (*stop_signal)(void *context, const struct stop_signal *stop);
};
