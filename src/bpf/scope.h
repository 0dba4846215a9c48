// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The set of tasks being recorded. A task enters when it is created or adopted, and stays until
// the kernel frees it, since tearing down its memory is much of a short process's CPU time.
#pragma once

#include "bpf/runtimes.h"
#include "bpf/task.h"
#include "bpf/wait_records.h"

struct interpreter {
	uint64_t start, file_offset; // of a mapping of its code
	uint32_t number; // in a group leader: the last one seen in its process
	uint32_t exec_id;
};

// See wait.bpf.c.
struct task_wait {
	uint64_t start_ns; // of its present wait, or 0
	uint64_t woken_ns; // the time of the waking, and then of the wake-up
	uint32_t waking_delay_ns; // between those two, the last time
	int32_t short_ns; // the sum of the short waits that have yet to be delivered
	int32_t count; // of all those waits
	uint16_t cpu;
	uint8_t fate; // enum wait_fate
	uint8_t waking_task; // enum waking_task
	bool waker_is_exiting;
	bool has_stack;
	bool is_adopted; // it was not seen to begin
	bool owes_stack; // the wait has ended, and is sent when the task next runs
};

// How long CPU quotas have held a task back.
struct throttling {
	uint64_t total_ns;
	uint64_t queue; // the run queue in which its present wait began, or 0
	uint64_t clock_ns, runnable_ns; // the queue's throttled time then, and the task's waiting
};

struct task_state {
	struct task_identity who; // kept, because a dying task loses its PID
	struct interpreter interpreter; // of a leader: the last one met in its process
	uint64_t script_hint;
	uint64_t exec_ns; // when its last exec completed, or 0
	uint64_t program_digest; // of the path of that exec, or 0. Only for totals by program.
	uint16_t attachments[RUNTIME_SLOTS]; // of a leader
	struct task_wait wait;
	struct throttling throttling;
	uint32_t quota_digest; // of its last quota record; 0 if it is under none
	uint32_t title_digest,
		title_period; // of a leader: its first argument, and when that was sent
	uint32_t last_look; // when a sample last looked at its title and quotas
	uint32_t resident_pages; // of a leader: as of its last memory record
	uint32_t exec_id; // the task's `self_exec_id` when its last exec completed
	uint32_t open_calls; // that a probe has seen begin, and waits for
	uint32_t event_mark; // see standby.h
	bool is_followed; // in scope by descent, whatever its cgroup
	bool awaits_exec; // the command, while it still runs emberline's code
	bool has_run_generated_code; // since its last exec
	bool was_told_to_stop;
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); // set by user space
	__type(key, uint64_t);
	__type(value, struct task_state);
} tasks __weak SEC(".maps");

// How many changes to `tasks` are under way on each CPU. A sample can come as an NMI in the middle
// of one. If it changed the map too, Linux 5.10 would deadlock on the map's lock.
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, uint64_t);
} task_changes __weak SEC(".maps");

static __always_inline struct task_state *scope_lookup(struct task_struct *task)
{
	return bpf_map_lookup_elem(&tasks, &task);
}

// How many of the tasks in `tasks` have addresses that fall in each slot. See scope_may_hold().
#define TASK_SLOT_BITS 12
extern uint32_t tasks_in_slot[1 << TASK_SLOT_BITS];

static __always_inline uint32_t *task_slot(struct task_struct *task)
{
	return &tasks_in_slot[(uint64_t)task * 0x9e3779b97f4a7c15 >> (64 - TASK_SLOT_BITS)];
}

// False for most tasks outside the scope, and never for one that scope_find() would find. It costs
// a few instructions, where a lookup costs several calls.
static __always_inline bool scope_may_hold(struct task_struct *task)
{
	return settings.all_tasks || settings.cgroup_id || *task_slot(task);
}

// Whether the task is in scope through its cgroup or because all tasks are, rather than by descent.
static __always_inline bool scope_covers(struct task_struct *task)
{
	return settings.all_tasks || (settings.cgroup_id && task_is_in_cgroup(task));
}

enum entry {
	ENTRY_CREATED = 1 << 0, // by the current task, just now
	ENTRY_FOLLOWED = 1 << 1,
	ENTRY_COMMAND = 1 << 2,
};

// Brings a task into scope, and returns whether it is new there. The functions that are not static
// are verified once, not at every call, and can take only numbers.
int scope_enter(uint64_t task_address, uint32_t entry);
int scope_leave(uint64_t task_address, int is_freed);

// Reports how much memory the current process has, if that has changed.
int memory_note(void);

// Sends what is left of the waits of a task that is leaving the scope.
int wait_leave(uint64_t task_address);

enum title_occasion {
	TITLE_AT_EXEC,
	TITLE_AT_SAMPLE,
	TITLE_AT_END,
};

// Reports the current process's title, if that has changed.
int title_note(uint32_t occasion);

// Reports the CPU quotas that a task is under, if they have changed.
int quota_note(uint64_t task_address);

// The state of a task's process, if that still runs the program that it did at `time_ns`; or NULL.
static __always_inline struct task_state *scope_process_unchanged(struct task_struct *task,
								  uint64_t time_ns)
{
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct task_state *process = scope_lookup(leader);
	// An exec has its new memory long before it completes.
	if (!process || BPF_CORE_READ_BITFIELD_PROBED(leader, in_execve) ||
	    process->exec_id != (uint32_t)BPF_CORE_READ(leader, self_exec_id))
		return NULL;
	return process->who.process_start_ns <= time_ns && process->exec_ns <= time_ns ? process
										       : NULL;
}

// Returns the state of a task that is in scope. Notices one that has changed cgroups.
static __always_inline struct task_state *scope_find(struct task_struct *task)
{
	struct task_state *state = scope_lookup(task);
	if (state && (state->is_followed || scope_covers(task)))
		return state;
	if (state)
		scope_leave((uint64_t)task, false);
	else if (scope_covers(task) && scope_enter((uint64_t)task, 0))
		return scope_lookup(task);
	return NULL;
}

// Like scope_find(), but safe in a program that may have interrupted a change to `tasks`.
static __always_inline struct task_state *scope_find_anywhere(struct task_struct *task)
{
	uint64_t *changes = bpf_map_lookup_elem(&task_changes, &(uint32_t){ 0 });
	return !changes || *changes ? scope_lookup(task) : scope_find(task);
}
