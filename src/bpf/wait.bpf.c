// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Sends the stack of a task that blocks, and later how long it was until it was woken.
#include "bpf/find_task.h"
#include "bpf/stack.h"

static __always_inline bool is_blocked(struct task_struct *task)
{
	struct task_struct___5_10 *old = (void *)task;
	uint32_t state = bpf_core_field_exists(task->__state) ? BPF_CORE_READ(task, __state)
							      : BPF_CORE_READ(old, state);
	// A thread has ended by the time that it waits to be torn down.
	return state && !(BPF_CORE_READ(task, flags) & PF_EXITING);
}

__noinline int wait_end(uint64_t task_address, int is_open)
{
	struct task_state *state = scope_lookup((struct task_struct *)task_address);
	if (!state || !state->blocked_ns)
		return 0;
	struct wait_record record = { .start_ns = state->blocked_ns, .is_open = is_open };
	state->blocked_ns = 0;
	header_init(&record.header, RECORD_WAIT, &state->who);
	if (!ring_send(&record, sizeof(record), false))
		counter_add(COUNTER_WAITS_LOST, 1);
	return 0;
}

// User space runs this on the TID of a task that it has adopted, to begin its wait if it is
// blocked. Only a task's own CPU can read its memory here, so the record has the registers alone.
SEC("raw_tp")
int adopt_wait(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = find_task(context->args[0]);
	struct task_state *state = scope_lookup(task);
	struct walk *walk = walk_get(ADOPTION_LANE);
	if (!state || !walk || state->blocked_ns || !is_blocked(task))
		return 0;

	struct cold_sample_record *record = &walk->record;
	header_init(&record->header, RECORD_BLOCKED_EARLIER, &state->who);
	record->header.source = settings.source_of_waits;
	state->blocked_ns = record->header.time_ns;
	bpf_probe_read_kernel(&walk->saved, sizeof(walk->saved), find_saved_registers_of(task));
	walk_load_registers(walk, task);
	record->sample.outcome = !has_user_stack(task, state->exec_id) ? WALK_KERNEL_ONLY
				 : arch_is_32_bit(&walk->saved)	       ? WALK_32_BIT
								       : WALK_HANDED_OVER;
	ring_send(record, offsetof(struct cold_sample_record, sample.frames), true);
	return 0;
}

// The stack can be read only now, when it is not yet known whether the wait will be worth it.
SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
	// Now and then, the kernel runs a task whose wake-up it has not told us of.
	wait_end(context->args[2], false);

	bool is_preempted = context->args[0];
	struct task_struct *task = (struct task_struct *)context->args[1];
	struct task_state *state = is_preempted ? NULL : scope_find_anywhere(task);
	struct walk *walk = walk_get(WAIT_LANE);
	if (!state || !walk || state->awaits_exec || !is_blocked(task))
		return 0;

	struct sample_record *sample = &walk->record.sample;
	header_init(&sample->header, RECORD_SAMPLE, &state->who);
	sample->header.source = settings.source_of_waits;
	if (state->blocked_ns)
		counter_add(COUNTER_WAITS_LOST, 1);
	state->blocked_ns = sample->header.time_ns;
	if (!ring_has_room_for_bulk())
		return 0;

	sample->kernel_depth = read_kernel_stack(context, sample->frames);
	bpf_probe_read_kernel(&walk->saved, sizeof(walk->saved), find_saved_registers());
	stack_send(WAIT_LANE, has_user_stack(task, state->exec_id), 0);
	return 0;
}

SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *context)
{
	wait_end(context->args[0], false);
	return 0;
}
