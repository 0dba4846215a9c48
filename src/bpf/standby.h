// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Lets a tracepoint's program see the events for which the kernel skips it.
//
// The kernel skips a program that is already running on the CPU. Since Linux 7.0 a tracepoint's
// program can be preempted, so one task that waits inside it hides every other task's events on
// that CPU, perhaps for milliseconds.
//
// So a second, tiny program, the standby, is attached after the first. The first leaves a mark in
// the task's state for each event that it has seen. If the standby finds none, it starts the first
// by a tail call, which the kernel does not check. To lose an event then takes two preemptions, one
// in each program; capture/loader/standbys.h counts those.
#pragma once

#include "bpf/digest.h"
#include "bpf/scope.h"
#include "bpf/standby_kinds.h"

struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, STANDBY_COUNT);
	__uint(key_size, sizeof(uint32_t));
	__uint(value_size, sizeof(uint32_t));
} standby_targets __weak SEC(".maps");

// The task for which each standby is about to start its program, or 0.
struct standby_callers {
	uint64_t task[STANDBY_COUNT];
};

DEFINE_SCRATCH(standby_callers, struct standby_callers)

// Since Linux 6.13 a program's stack may be one for each CPU. Two tasks that are in the program at
// once would overwrite each other's variables, and can crash the kernel. A program with a tail call
// keeps its task's stack, even if the call is never made: a page has more than one byte.
static __always_inline void keep_own_stack(void *context)
{
	if (!settings.page_shift)
		bpf_tail_call(context, NULL, 0);
}

// A program calls this on every path on which its standby may start it. Returns 1 if the standby
// did, and otherwise 0. That number, the run, also picks the scratch memory to use.
static __always_inline uint32_t standby_begin(void *context, enum standby standby)
{
	keep_own_stack(context);
	struct standby_callers *callers = settings.has_standbys ? standby_callers_get(0) : NULL;
	if (!callers || callers->task[standby] != (uint64_t)current_task())
		return 0;
	callers->task[standby] = 0;
	return 1;
}

// If the kernel skips the standby, a mark stays, and must not pass for that of a later event. So it
// is a digest of something about the event, and of how often the task has slept.
static __always_inline uint32_t mark_of(enum standby standby, uint64_t event)
{
	struct task_struct *task = current_task();
	uint64_t digest = digest_add(standby + 1, BPF_CORE_READ(task, nvcsw) << 8);
	return (uint32_t)digest_add(digest, event) | 1;
}

// Tells the standby that the program has seen this event. `run` is from standby_begin().
static __always_inline void standby_dismiss(enum standby standby, uint32_t run,
					    struct task_state *state, uint64_t event)
{
	if (settings.has_standbys && !run && state)
		state->event_mark = mark_of(standby, event);
}

// For a standby: whether it was dismissed for this event.
static __always_inline bool standby_take_mark(enum standby standby, struct task_state *state,
					      uint64_t event)
{
	bool is_dismissed = state->event_mark == mark_of(standby, event);
	state->event_mark = 0;
	return is_dismissed;
}

static __always_inline int standby_step_in(void *context, enum standby standby)
{
	struct standby_callers *callers = standby_callers_get(0);
	if (!callers)
		return 0;
	callers->task[standby] = (uint64_t)current_task();
	bpf_tail_call(context, &standby_targets, standby);
	callers->task[standby] = 0;
	return 0;
}

// All that most standbys do. The program adopts a task that is in scope but has no state yet.
static __always_inline int standby_check(void *context, enum standby standby, uint64_t event)
{
	struct task_struct *task = current_task();
	struct task_state *state = scope_lookup(task);
	bool is_needed = state ? !standby_take_mark(standby, state, event) : scope_covers(task);
	return is_needed ? standby_step_in(context, standby) : 0;
}
