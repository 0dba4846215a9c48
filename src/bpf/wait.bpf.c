// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Times each wait of a thread in scope, and sends some with two stacks: its own and its waker's.
//
// A wait passes four points, each with a program here:
//
//   on_switch   The thread leaves its CPU.
//   on_waking   Something wakes it. This runs as the waker, so that stack can be read.
//   on_wakeup   It joins a run queue, which ends the wait.
//   on_resume   It is back on a CPU, but still inside the scheduler.
//
// Stacks are most of the cost, and only a kept wait needs any. Which to keep is decided at the
// waking, when the length is known. The waiter's stack can be read only while it is on a CPU, but
// it is the same at both ends of the wait. So a CPU that is switching often leaves it until
// on_resume. A quiet one reads it at once, since the wait may outlast the recording.
//
// Short waits are sampled as they come. A thread adds up their lengths, and each takes the place of
// the one chosen so far with the probability length / sum. When the sum is large enough, the one
// that is left is given that whole weight. So a thread's total is exact and a stack's is unbiased,
// and of n waits only about ln(n) are ever walked.
#include "bpf/find_task.h"
#include "bpf/stack.h"

// A CPU counts its work in windows of this length.
#define WINDOW_NS 16000000
#define STACKS_AT_ONCE_IN_WINDOW 32
#define KEPT_IN_WINDOW 64
// Past that many, the sum at which short waits are delivered doubles, up to this many times.
// The length from which a wait is kept for itself grows more slowly.
#define DOUBLING_LIMIT 9
// A CPU that has had no wait for this long starts afresh.
#define QUIET_NS 500000000
#define WAKING_DELAY_LIMIT_NS 100000

_Static_assert(SHORT_WAIT_NS << (DOUBLING_LIMIT - DOUBLING_LIMIT / 3) == ALWAYS_KEPT_WAIT_NS,
	       "the bounds disagree");

struct pace {
	uint64_t window_start_ns;
	uint32_t begun, kept; // waits in this window
	uint32_t doublings;
};

DEFINE_SCRATCH(pace, struct pace)

// Set by user space once on_resume is attached, which not every kernel allows.
volatile bool sees_resumptions;

static __always_inline void pace_advance(struct pace *pace, uint64_t now)
{
	uint64_t age = now - pace->window_start_ns;
	if (age < WINDOW_NS)
		return;
	if (age > QUIET_NS)
		pace->doublings = 0;
	else if (pace->kept > KEPT_IN_WINDOW && pace->doublings < DOUBLING_LIMIT)
		pace->doublings++;
	else if (pace->kept < KEPT_IN_WINDOW / 4 && pace->doublings)
		pace->doublings--;
	pace->window_start_ns = now;
	pace->begun = pace->kept = 0;
}

static __always_inline uint64_t pace_short_ns(const struct pace *pace)
{
	return (uint64_t)SHORT_WAIT_NS << pace->doublings;
}

static __always_inline bool is_long(const struct pace *pace, uint64_t length)
{
	return length >= (uint64_t)SHORT_WAIT_NS << (pace->doublings - pace->doublings / 3);
}

static __always_inline enum wait_fate decide(struct pace *pace, const struct task_wait *wait,
					     uint64_t length)
{
	if (!is_long(pace, length) && wait->short_ns > 0 &&
	    (bpf_get_prandom_u32() * (wait->short_ns + length)) >> 32 >= length)
		return WAIT_SKIPPED;
	pace->kept++;
	return is_long(pace, length) ? WAIT_KEPT : WAIT_CHOSEN;
}

static __always_inline bool is_blocked(struct task_struct *task)
{
	// A thread has ended by the time that it waits to be torn down.
	return task_run_state(task) && !(BPF_CORE_READ(task, flags) & PF_EXITING);
}

static __always_inline void wait_begin(struct task_wait *wait, uint64_t now, bool has_stack,
				       bool is_adopted)
{
	wait->fate = WAIT_UNDECIDED;
	wait->waking_task = WAKING_UNSEEN;
	wait->waker_is_exiting = false;
	wait->has_stack = has_stack;
	wait->is_adopted = is_adopted;
	wait->cpu = bpf_get_smp_processor_id();
	// A waker on another CPU may look at any moment, and goes by this field.
	barrier();
	wait->start_ns = now;
}

static __always_inline void read_cause(struct task_struct *task, struct wait_cause *cause)
{
	const struct saved_registers *saved = find_saved_registers_of(task);
	cause->is_io_wait = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
	if ((BPF_CORE_READ(task, flags) & PF_KTHREAD) || arch_is_in_32_bit_call(task, saved))
		return;
	cause->call = arch_call_number(saved);
	arch_read_path_arguments(saved, cause->arguments);
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	uint32_t descriptor = cause->arguments[0];
	if (descriptor < BPF_CORE_READ(table, max_fds)) {
		struct file *file = read_pointer(BPF_CORE_READ(table, fd) + descriptor);
		cause->file_mode = BPF_CORE_READ(file, f_inode, i_mode);
	}
}

// Sends the record of a task's wait. `settles` also delivers the sum of its short waits.
__noinline int wait_send(uint64_t task_address, uint64_t end_ns, uint32_t fate, int settles)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct task_state *state = scope_lookup(task);
	if (!state)
		return 0;
	struct task_wait *wait = &state->wait;
	struct wait_record record;
	__builtin_memset(&record, 0, sizeof(record));
	header_init(&record.header, RECORD_WAIT, &state->who);
	record.header.time_ns = end_ns;
	record.start_ns = wait->start_ns;
	record.cpu = wait->cpu;
	record.fate = fate;
	record.waking_task = wait->waking_task;
	record.waker_is_exiting = wait->waker_is_exiting;
	record.cause.call = NO_SYSTEM_CALL;
	if (fate != WAIT_SKIPPED)
		read_cause(task, &record.cause);
	// At a cut this runs on another CPU than the thread's. If both take the same amount, the
	// remainder is negative until later waits make up for it.
	int32_t short_ns = wait->short_ns, count = wait->count;
	if (settles && short_ns > 0) {
		record.short_ns = short_ns;
		__sync_fetch_and_add(&wait->short_ns, -short_ns);
	}
	if (count > 0) {
		record.count = count;
		__sync_fetch_and_add(&wait->count, -count);
	}
	if (!ring_send(&record, sizeof(record), false))
		counter_add(COUNTER_WAITS_LOST, record.count);
	return 0;
}

// Finishes a wait that has ended, and needs no more stacks.
static __always_inline void wait_finish(struct task_struct *task, struct task_wait *wait,
					const struct pace *pace)
{
	bool settles = wait->short_ns >= (int64_t)pace_short_ns(pace);
	if (settles || wait->fate != WAIT_SKIPPED)
		wait_send((uint64_t)task, wait->woken_ns, wait->fate, settles);
	wait->start_ns = 0;
	wait->owes_stack = false;
}

static __always_inline void wait_end(struct task_struct *task, struct task_wait *wait,
				     struct pace *pace)
{
	uint64_t now = now_ns(), length = now - wait->start_ns;
	if (wait->waking_task != WAKING_UNSEEN && now - wait->woken_ns < WAKING_DELAY_LIMIT_NS)
		wait->waking_delay_ns = now - wait->woken_ns;
	// Since the waking, it may have grown long, or a cut may have delivered the chosen one.
	if (wait->fate == WAIT_UNDECIDED || (wait->fate != WAIT_KEPT && is_long(pace, length)) ||
	    (wait->fate == WAIT_SKIPPED && wait->short_ns <= 0))
		wait->fate = decide(pace, wait, length);
	if (wait->fate != WAIT_KEPT)
		__sync_fetch_and_add(&wait->short_ns, (int32_t)length);
	wait->woken_ns = now;
	__sync_fetch_and_add(&wait->count, 1);
	wait->owes_stack = wait->fate != WAIT_SKIPPED && !wait->has_stack && sees_resumptions;
	if (!wait->owes_stack)
		wait_finish(task, wait, pace);
}

__noinline int wait_leave(uint64_t task_address)
{
	struct task_state *state = scope_lookup((struct task_struct *)task_address);
	if (!state)
		return 0;
	struct task_wait *wait = &state->wait;
	if (wait->owes_stack) {
		wait_send(task_address, wait->woken_ns, wait->fate, true);
	} else if (wait->start_ns) {
		wait->count++;
		wait_send(task_address, now_ns(), WAIT_OPEN, true);
	} else if (wait->short_ns || wait->count) {
		wait_send(task_address, now_ns(), WAIT_SKIPPED, true);
	}
	wait->start_ns = 0;
	wait->owes_stack = false;
	return 0;
}

// Fills in what a waiter's or a waker's sample has before its walk. `skip` is how many kernel
// frames to leave out.
static __always_inline void begin_sample(void *context, struct walk *walk, uint8_t source,
					 const struct task_identity *who, uint64_t start_ns,
					 unsigned skip)
{
	struct sample_record *sample = &walk->record.sample;
	header_init(&sample->header, RECORD_SAMPLE, who);
	sample->header.source = source;
	sample->tag = start_ns;
	sample->kernel_depth = read_kernel_stack(context, sample->frames, skip);
	bpf_probe_read_kernel(&walk->saved, sizeof(walk->saved), find_saved_registers());
}

static __always_inline bool send_own_stack(void *context, struct task_state *state,
					   uint64_t start_ns, unsigned skip)
{
	struct walk *walk = walk_get(WAIT_LANE);
	if (!walk || !ring_has_room_for_bulk())
		return false;
	begin_sample(context, walk, settings.source_of_waits, &state->who, start_ns, skip);
	return stack_send(WAIT_LANE, has_user_stack(current_task(), state->exec_id), 0);
}

SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
	struct pace *pace = pace_get(0);
	if (!pace)
		return 0;

	// Now and then, the kernel runs a task whose wake-up it has not told us of.
	struct task_struct *next = (struct task_struct *)context->args[2];
	struct task_state *state = scope_lookup(next);
	if (state && state->wait.start_ns && !state->wait.owes_stack)
		wait_end(next, &state->wait, pace);

	bool is_preempted = context->args[0];
	struct task_struct *task = (struct task_struct *)context->args[1];
	state = is_preempted ? NULL : scope_find_anywhere(task);
	if (!state || state->awaits_exec || !is_blocked(task))
		return 0;

	// The kernel passes over a kprobe if other BPF work is under way on its CPU.
	if (state->wait.owes_stack)
		wait_finish(task, &state->wait, pace);
	// A task can be adopted as blocked when it is only about to be.
	else if (state->wait.start_ns && !state->wait.is_adopted)
		counter_add(COUNTER_WAITS_UNENDED, 1);
	uint64_t now = now_ns();
	pace_advance(pace, now);
	bool reads_now = !sees_resumptions || pace->begun++ < STACKS_AT_ONCE_IN_WINDOW;
	wait_begin(&state->wait, now, reads_now, false);
	if (reads_now && !send_own_stack(context, state, now, 0))
		state->wait.has_stack = false;
	return 0;
}

SEC("raw_tp/sched_waking")
int on_waking(struct bpf_raw_tracepoint_args *context)
{
	struct task_state *state = scope_lookup((struct task_struct *)context->args[0]);
	if (!state || !state->wait.start_ns || state->wait.owes_stack)
		return 0;
	struct pace *pace = pace_get(0);
	if (!pace)
		return 0;

	// Waking an idle CPU can take longer than a short wait has lasted, and is part of the wait.
	// It will probably take as long as it did the last time.
	struct task_wait *wait = &state->wait;
	wait->woken_ns = now_ns();
	pace_advance(pace, wait->woken_ns);
	wait->waking_task = WAKING_OUTSIDE;
	wait->fate = decide(pace, wait, wait->woken_ns - wait->start_ns + wait->waking_delay_ns);
	struct walk *walk = wait->fate == WAIT_SKIPPED ? NULL : walk_get(WAKER_LANE);
	if (!walk || !ring_has_room_for_bulk())
		return 0;

	struct task_struct *task = current_task();
	struct task_state *waker = scope_lookup(task);
	uint32_t flags = BPF_CORE_READ(task, flags);
	wait->waker_is_exiting = flags & PF_EXITING;
	wait->waking_task = waker			  ? WAKING_IN_SCOPE
			    : !bpf_get_current_pid_tgid() ? WAKING_IDLE
			    : flags & PF_KTHREAD	  ? WAKING_KERNEL_THREAD
							  : WAKING_OUTSIDE;
	// Only the kernel frames can show that it was an interrupt, so they are sent for any task.
	begin_sample(context, walk, settings.source_of_wakers, waker ? &waker->who : &state->who,
		     wait->start_ns, 0);
	walk->record.sample.woken_task = context->args[0];
	stack_send(WAKER_LANE, waker && has_user_stack(task, waker->exec_id), 0);
	return 0;
}

SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[0];
	struct task_state *state = scope_lookup(task);
	struct pace *pace = pace_get(0);
	if (state && pace && state->wait.start_ns && !state->wait.owes_stack)
		wait_end(task, &state->wait, pace);
	return 0;
}

static __always_inline int resume(void *context, unsigned skip)
{
	struct task_state *state = scope_lookup(current_task());
	struct pace *pace = pace_get(0);
	if (!state || !pace || !state->wait.owes_stack)
		return 0;
	counter_add(COUNTER_WAIT_STACKS_DEFERRED, 1);
	send_own_stack(context, state, state->wait.start_ns, skip);
	wait_finish(current_task(), &state->wait, pace);
	return 0;
}

// On the tracepoint sched_exit_tp, since Linux 6.15.
SEC("raw_tp")
int on_resume(struct bpf_raw_tracepoint_args *context)
{
	return resume(context, 0);
}

// Before that, on finish_task_switch(), whose own frame is left out.
SEC("kprobe")
int on_resume_by_kprobe(void *context)
{
	return resume(context, 1);
}

// Only a task's own CPU can read its memory here, so user space gets the registers, and walks from
// those.
static __always_inline void send_registers(struct task_struct *task, struct task_state *state,
					   struct walk *walk, uint64_t start_ns)
{
	struct cold_sample_record *record = &walk->record;
	header_init(&record->header, RECORD_BLOCKED_THREAD, &state->who);
	record->header.source = settings.source_of_waits;
	record->header.lane = ADOPTION_LANE;
	record->thread_pointer = arch_thread_pointer(task);
	record->sample.tag = start_ns;
	bpf_probe_read_kernel(&walk->saved, sizeof(walk->saved), find_saved_registers_of(task));
	walk_load_registers(walk, task);
	record->sample.outcome =
		!has_user_stack(task, state->exec_id) || !record->registers.value[REGISTER_PC]
			? WALK_KERNEL_ONLY
		: arch_is_32_bit(&walk->saved) ? WALK_32_BIT
					       : WALK_HANDED_OVER;
	ring_send(record, offsetof(struct cold_sample_record, sample.frames), true);
}

// User space runs this on a task, or if that is 0 on a TID, with a set of `enum wait_request`.
// Returns whether the task is waiting; since a given time, unless that is 0.
SEC("raw_tp")
int inspect_wait(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (void *)context->args[0] ?: find_task(context->args[1]);
	struct task_state *state = scope_lookup(task);
	struct walk *walk = walk_get(ADOPTION_LANE);
	uint64_t request = context->args[2];
	if (!state || !walk || state->wait.owes_stack)
		return false;
	struct task_wait *wait = &state->wait;
	if ((request & WAIT_SEND_SO_FAR) && wait->short_ns > 0)
		wait_send((uint64_t)task, now_ns(), WAIT_SKIPPED, true);
	if ((request & WAIT_ADOPT) && !wait->start_ns && is_blocked(task))
		wait_begin(wait, now_ns(), false, true);
	uint64_t start_ns = wait->start_ns, now = now_ns();
	if (!start_ns || (context->args[3] && context->args[3] != start_ns))
		return false;

	// A wait that may yet be sampled cannot be counted in part.
	if ((request & WAIT_SEND_SO_FAR) && now - start_ns < ALWAYS_KEPT_WAIT_NS)
		return true;
	// `has_stack` stays false, since user space's walk may come too late.
	if ((request & WAIT_SEND_REGISTERS) && !wait->has_stack)
		send_registers(task, state, walk, start_ns);
	if (request & WAIT_SEND_SO_FAR)
		wait_send((uint64_t)task, now, WAIT_OPEN, false);
	return true;
}
