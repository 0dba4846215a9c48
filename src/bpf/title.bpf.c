// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Notices the titles that processes give themselves, such as "postgres: checkpointer".
//
// A process sets its title by writing over its first argument, which the kernel is not told of. So
// that string is read at samples and as the process ends, and is sent if its digest has
// changed. A program that leaves its arguments alone sends nothing.
#include "bpf/digest.h"
#include "bpf/scope.h"

#include ARCH_HEADER(bpf)

// A database may change its title for each query. Samples send no more than one in about 0.1 s.
#define PERIOD_SHIFT 27

__noinline int title_note(uint32_t occasion)
{
	if (!settings.with_titles)
		return 0;
	struct task_struct *task = current_task();
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	struct task_state *process = scope_lookup(leader);
	// An exec has its new memory long before it completes.
	if (!process || process->awaits_exec ||
	    process->exec_id != (uint32_t)BPF_CORE_READ(leader, self_exec_id) ||
	    BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) != (occasion == TITLE_AT_EXEC))
		return 0;

	struct title_record record;
	header_init(&record.header, RECORD_TITLE, &process->who);
	uint32_t period = record.header.time_ns >> PERIOD_SHIFT;
	if (occasion == TITLE_AT_SAMPLE && period == process->title_period)
		return 0;

	__builtin_memset(record.words, 0, sizeof(record.words));
	void *start = (void *)BPF_CORE_READ(task, mm, arg_start);
	if (bpf_probe_read_user_str(record.text, sizeof(record.text), start) <= 0)
		return 0;
	uint64_t digest = 0;
	for (unsigned i = 0; i < TITLE_SIZE / sizeof(uint64_t); i++)
		digest = digest_add(digest, record.words[i]);
	if ((uint32_t)digest == process->title_digest)
		return 0;

	if (occasion == TITLE_AT_EXEC) {
		process->title_digest = digest;
	} else if (ring_send(&record, sizeof(record), false)) {
		process->title_digest = digest;
		process->title_period = period;
	} else if (occasion == TITLE_AT_END) {
		counter_add(COUNTER_RENAMES_LOST, 1);
	}
	return 0;
}

// Before Linux 6.16, a process has lost its memory by the time of sched_process_exit. There, these
// two programs see its end coming.
SEC("raw_tp/sys_enter")
int on_exit_call(struct bpf_raw_tracepoint_args *context)
{
	if (arch_call_exits(context->args[1]))
		title_note(TITLE_AT_END);
	return 0;
}

SEC("raw_tp/signal_deliver")
int on_fatal_signal(struct bpf_raw_tracepoint_args *context)
{
	struct k_sigaction *action = (struct k_sigaction *)context->args[2];
	if (!BPF_CORE_READ(action, sa.sa_handler))
		title_note(TITLE_AT_END);
	return 0;
}

// User space runs this after it has read a title from /proc. Returns whether the task's process
// still runs the program that it did at a given time.
SEC("raw_tp")
int confirm_title(struct bpf_raw_tracepoint_args *context)
{
	struct task_state *process =
		scope_process_unchanged((struct task_struct *)context->args[0], context->args[1]);
	if (!process || process->awaits_exec)
		return false;
	// User space no longer has the title that was last sent.
	process->title_digest = 0;
	return true;
}
