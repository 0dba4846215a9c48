// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the CPU quotas that a task is under, and how long they hold it back.
//
// A cgroup has a run queue on each CPU. Once the cgroup, or one above it, has used its quota for a
// period, the scheduler throttles those queues until the next. A task counts that time as waiting
// for a CPU, like any other. But each queue has a clock that runs while it is throttled. So that
// clock is read when a task begins to wait, and again when it gets the CPU: the difference is the
// part of the wait that the quota caused.
//
// All of this comes from the scheduler's own structures, which are the same for both versions of
// cgroups, and which show the quotas above a container as /sys/fs/cgroup does not.
#include "bpf/digest.h"
#include "bpf/scope.h"

// User space attaches quota_switch and quota_wakeup once this is set, so a machine without quotas
// does not pay for them.
bool has_met_quota;

static __always_inline bool kernel_has_quotas(void)
{
	return settings.with_quotas && bpf_core_field_exists(((struct cfs_rq *)0)->throttle_count);
}

// The nearest group at or above this one that has a quota, or 0. A quota of over an hour for each
// period limits nothing.
__noinline uint64_t find_limited_group(uint64_t group_address)
{
	struct task_group *group = (struct task_group *)group_address;
	for (int depth = 0; kernel_has_quotas() && depth < MAX_CGROUP_DEPTH && group; depth++) {
		if (BPF_CORE_READ(group, cfs_bandwidth.quota) / 1000 - 1 < UINT32_MAX)
			return (uint64_t)group;
		group = BPF_CORE_READ(group, parent);
	}
	return 0;
}

int quota_begin_wait(uint64_t task_address);

__noinline int quota_note(uint64_t task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct task_state *state = kernel_has_quotas() ? scope_lookup(task) : NULL;
	if (!state)
		return 0;

	struct quota_record record;
	__builtin_memset(&record, 0, sizeof(record));
	uint64_t digest = 0;
	struct task_group *group = BPF_CORE_READ(task, sched_task_group);
	for (int i = 0; i < QUOTA_LIMIT; i++) {
		group = (struct task_group *)find_limited_group((uint64_t)group);
		if (!group)
			break;
		struct cpu_quota *quota = &record.quotas.each[i];
		quota->cgroup_id = BPF_CORE_READ(group, css.cgroup, kn, id);
		quota->quota_us = BPF_CORE_READ(group, cfs_bandwidth.quota) / 1000;
		quota->period_us = (uint64_t)BPF_CORE_READ(group, cfs_bandwidth.period) / 1000;
		digest = digest_add(digest_add(digest, quota->cgroup_id),
				    (uint64_t)quota->quota_us << 32 | quota->period_us);
		group = BPF_CORE_READ(group, parent);
	}
	if ((uint32_t)digest == state->quota_digest)
		return 0;

	bool is_first = !has_met_quota;
	has_met_quota = true;
	// If the ring is full, a later sample tries again.
	header_init(&record.header, RECORD_QUOTA, &state->who);
	if (ring_send(&record, sizeof(record), is_first))
		state->quota_digest = digest;
	// It may be waiting already, or begin to before user space has attached the programs.
	return quota_begin_wait(task_address);
}

// For how long the queue has been throttled, in all.
static __always_inline uint64_t throttled_clock(struct cfs_rq *queue)
{
	if (bpf_core_field_exists(queue->throttled_clock_self)) {
		uint64_t since = BPF_CORE_READ(queue, throttled_clock_self);
		return BPF_CORE_READ(queue, throttled_clock_self_time) +
		       (since ? BPF_CORE_READ(queue, rq, clock) - since : 0);
	}

	// Before Linux 6.6 there is only the clock for load tracking. It runs slow while the CPU
	// does other work at less than its full speed.
	bool is_throttled = BPF_CORE_READ(queue, throttle_count);
	if (bpf_core_field_exists(queue->throttled_clock_pelt))
		return BPF_CORE_READ(queue, throttled_clock_pelt_time) +
		       (is_throttled ? BPF_CORE_READ(queue, rq, clock_pelt) -
					       BPF_CORE_READ(queue, rq, lost_idle_time) -
					       BPF_CORE_READ(queue, throttled_clock_pelt)
				     : 0);
	struct cfs_rq___5_10 *old = (void *)queue;
	return BPF_CORE_READ(old, throttled_clock_task_time) +
	       (is_throttled ? BPF_CORE_READ(queue, rq, clock_task) -
				       BPF_CORE_READ(old, throttled_clock_task)
			     : 0);
}

static __always_inline struct throttling *throttling_of(struct task_struct *task)
{
	if (!kernel_has_quotas() || !bpf_core_field_exists(task->sched_info))
		return NULL;
	struct task_state *state = scope_lookup(task);
	return state && state->quota_digest ? &state->throttling : NULL;
}

// From now until it runs, the task may be held back. If it blocks first, its waking marks it again.
__noinline int quota_begin_wait(uint64_t task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct throttling *throttling = throttling_of(task);
	if (!throttling)
		return 0;
	struct cfs_rq *queue = BPF_CORE_READ(task, se.cfs_rq);
	throttling->queue = (uint64_t)queue;
	throttling->clock_ns = throttled_clock(queue);
	throttling->runnable_ns = BPF_CORE_READ(task, sched_info.run_delay);
	return 0;
}

// The scheduler moves no task off a throttled queue to balance its load. So if the task has moved,
// it is the first queue that says how long it was held.
static __always_inline void end_wait(struct task_struct *task)
{
	struct throttling *throttling = throttling_of(task);
	if (!throttling || !throttling->queue)
		return;
	struct cfs_rq *queue = (struct cfs_rq *)throttling->queue;
	int64_t held = (int64_t)(throttled_clock(queue) - throttling->clock_ns);
	throttling->queue = 0;
	if (held <= 0)
		return;

	// The kernel is about to add the time since the task was last queued.
	uint64_t queued = BPF_CORE_READ(task, sched_info.last_queued);
	int64_t waited = BPF_CORE_READ(task, sched_info.run_delay) - throttling->runnable_ns +
			 (queued ? BPF_CORE_READ(task, se.cfs_rq, rq, clock) - queued : 0);
	if (waited > 0)
		throttling->total_ns += held < waited ? held : waited;
}

SEC("raw_tp/sched_switch")
int quota_switch(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *previous = (struct task_struct *)context->args[1];
	if (context->args[0] || !task_run_state(previous))
		quota_begin_wait((uint64_t)previous);
	end_wait((struct task_struct *)context->args[2]);
	return 0;
}

SEC("raw_tp/sched_wakeup")
int quota_wakeup(struct bpf_raw_tracepoint_args *context)
{
	return quota_begin_wait(context->args[0]);
}

SEC("raw_tp/sched_wakeup_new")
int quota_new_task(struct bpf_raw_tracepoint_args *context)
{
	return quota_note(context->args[0]);
}

// A command inherits emberline's quotas, which may then keep emberline from attaching in time. So
// user space runs this first.
SEC("raw_tp")
int quota_check_own(void)
{
	has_met_quota =
		kernel_has_quotas() &&
		find_limited_group((uint64_t)BPF_CORE_READ(current_task(), sched_task_group));
	return 0;
}
