// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Follows tasks from their creation, or adoption, to their end.
#include "bpf/scope.h"
#include "bpf/find_task.h"
#include "bpf/standby.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings;

// While user space sets this, the next child of that thread is the command.
volatile uint32_t launcher_tid;

volatile int64_t clock_offset_ns;

uint32_t tasks_in_slot[1 << TASK_SLOT_BITS];

// Stores the state of a task, or for NULL, deletes it. Returns whether that worked.
static __always_inline bool change_task(struct task_struct *task, struct task_state *state,
					uint64_t flags)
{
	uint64_t *changes = bpf_map_lookup_elem(&task_changes, &(uint32_t){ 0 });
	if (!changes)
		return false;
	__sync_fetch_and_add(changes, 1);
	long result = state ? bpf_map_update_elem(&tasks, &task, state, flags)
			    : bpf_map_delete_elem(&tasks, &task);
	if (!(int)result)
		__sync_fetch_and_add(task_slot(task), state ? 1 : -1);
	__sync_fetch_and_add(changes, -1);
	return !(int)result;
}

// A function of its own, so that the state and scope_enter()'s record share their room on the
// stack.
static __always_inline bool add_task(struct task_struct *task, uint32_t entry)
{
	struct task_state state;
	__builtin_memset(&state, 0, sizeof(state));
	state.exec_id = BPF_CORE_READ(task, self_exec_id);
	state.is_followed = entry & ENTRY_FOLLOWED;
	state.awaits_exec = entry & ENTRY_COMMAND;
	task_identify(task, &state.who);
	if (!state.who.pid || !state.who.tid)
		return false; // the idle task, one already dead, or one outside our PID namespace

	if (change_task(task, &state, entry & ENTRY_CREATED ? BPF_ANY : BPF_NOEXIST))
		return true;
	if (!scope_lookup(task))
		counter_add(COUNTER_TASKS_UNTRACKED, 1);
	return false;
}

__noinline int scope_enter(uint64_t task_address, uint32_t entry)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct task_state *state = add_task(task, entry) ? scope_lookup(task) : NULL;
	if (!state)
		return false;

	bool is_created = entry & ENTRY_CREATED;
	struct start_record record;
	__builtin_memset(&record, 0, sizeof(record));
	struct task_struct *parent = is_created ? current_task() : BPF_CORE_READ(task, real_parent);
	task_identify(parent, &record.parent);
	if (!is_created)
		task_read_usage(task, &record.usage);
	record.start_ns = task_start_ns(task);
	BPF_CORE_READ_INTO(&record.name, task, comm);
	record.cgroup_id = task_cgroup_id(task);
	record.mount_namespace = task_mount_namespace(task);
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	struct upid *innermost = pid_at_level(pid, BPF_CORE_READ(pid, level));
	record.own_pid = BPF_CORE_READ(innermost, nr);
	record.uid = BPF_CORE_READ(task, real_cred, uid.val);
	record.is_kernel_thread = BPF_CORE_READ(task, flags) & PF_KTHREAD;
	record.shares_memory = BPF_CORE_READ(task, mm) == BPF_CORE_READ(parent, mm);
	record.is_command = entry & ENTRY_COMMAND;
	header_init(&record.header, is_created ? RECORD_START : RECORD_ADOPTED, &state->who);
	if (!ring_send(&record, sizeof(record), !is_created))
		counter_add(COUNTER_STARTS_LOST, 1);
	return true;
}

static __always_inline void usage_record_init(struct usage_record *record, enum record_type type,
					      struct task_struct *task,
					      const struct task_state *state)
{
	__builtin_memset(record, 0, sizeof(*record));
	header_init(&record->header, type, &state->who);
	task_read_usage(task, &record->usage);
	record->usage.throttled_ns = state->throttling.total_ns;
	record->max_rss_pages = BPF_CORE_READ(task, signal, maxrss);
	record->has_open_calls = state->open_calls;
}

__noinline int scope_leave(uint64_t task_address, int is_freed)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct task_state *state = scope_lookup(task);
	if (!state)
		return 0;

	if (settings.with_waits)
		wait_leave(task_address);
	struct usage_record record;
	usage_record_init(&record, RECORD_GONE, task, state);
	record.is_freed = is_freed;
	if (change_task(task, NULL, 0) && !ring_send(&record, sizeof(record), false))
		counter_add(COUNTER_USAGE_LOST, 1);
	return 0;
}

// The kernel sometimes does not run on_free. The next task at that address would then be taken for
// the old one, although it may be anyone's.
__noinline int forget_former_task(uint64_t task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct task_state *state = scope_lookup(task);
	if (!state)
		return 0;

	struct usage_record record;
	__builtin_memset(&record, 0, sizeof(record));
	header_init(&record.header, RECORD_GONE, &state->who);
	record.has_open_calls = state->open_calls;
	record.is_freed = true;
	change_task(task, NULL, 0);
	ring_send(&record, sizeof(record), false);
	counter_add(COUNTER_USAGE_MISSED, 1);
	return 0;
}

static __always_inline void inherit_title(struct task_struct *child, struct task_struct *parent)
{
	struct task_state *heir = scope_lookup(child);
	struct task_state *process = scope_lookup(BPF_CORE_READ(parent, group_leader));
	if (heir && process)
		heir->title_digest = process->title_digest;
}

// Where the mark is for what the current task does to another. Either may be outside the scope.
static __always_inline struct task_state *marked_state(struct task_struct *other)
{
	return scope_lookup(current_task()) ?: scope_lookup(other);
}

// Runs before the child does, so the child cannot do anything unseen.
SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *parent = (struct task_struct *)context->args[0];
	struct task_struct *child = (struct task_struct *)context->args[1];
	uint32_t run = standby_begin(context, STANDBY_FORK);
	forget_former_task((uint64_t)child);
	struct task_state *state = scope_find(parent);

	if (launcher_tid && task_tid(parent) == launcher_tid)
		scope_enter((uint64_t)child, ENTRY_CREATED | ENTRY_FOLLOWED | ENTRY_COMMAND);
	else if (state && state->is_followed &&
		 (!settings.without_children || BPF_CORE_READ(child, group_leader) != child))
		scope_enter((uint64_t)child, ENTRY_CREATED | ENTRY_FOLLOWED);
	else if (scope_covers(child))
		scope_enter((uint64_t)child, ENTRY_CREATED);
	if (state && settings.with_titles)
		inherit_title(child, parent);
	struct task_state *heir = settings.key_parts & KEY_PROGRAM ? scope_lookup(child) : NULL;
	if (state && heir)
		heir->program_digest = state->program_digest;
	if (settings.has_standbys)
		standby_dismiss(STANDBY_FORK, run, marked_state(child), task_start_ns(child));
	return 0;
}

SEC("raw_tp")
int on_fork_standby(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *child = (struct task_struct *)context->args[1];
	struct task_state *state = marked_state(child);
	bool is_needed = state ? !standby_take_mark(STANDBY_FORK, state, task_start_ns(child))
			       : launcher_tid || scope_covers(child);
	return is_needed ? standby_step_in(context, STANDBY_FORK) : 0;
}

SEC("raw_tp/task_rename")
int on_rename(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[0];
	uint32_t run = standby_begin(context, STANDBY_RENAME);
	struct task_state *state = scope_lookup(task);
	if (settings.has_standbys)
		standby_dismiss(STANDBY_RENAME, run, marked_state(task), (uint64_t)task);
	if (!state || BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		return 0;

	struct rename_record record = { 0 };
	header_init(&record.header, RECORD_RENAME, &state->who);
	bpf_probe_read_kernel_str(record.name, sizeof(record.name), (void *)context->args[1]);
	if (!ring_send(&record, sizeof(record), false))
		counter_add(COUNTER_RENAMES_LOST, 1);
	return 0;
}

SEC("raw_tp")
int on_rename_standby(struct bpf_raw_tracepoint_args *context)
{
	struct task_state *state = marked_state((struct task_struct *)context->args[0]);
	bool is_needed = state && !standby_take_mark(STANDBY_RENAME, state, context->args[0]);
	return is_needed ? standby_step_in(context, STANDBY_RENAME) : 0;
}

// A service that is told to stop may tidy up and exit with 0, like a job that has finished. Only
// this shows the difference.
SEC("raw_tp/signal_generate")
int on_signal(struct bpf_raw_tracepoint_args *context)
{
	enum {
		SIGINT = 2,
		SIGQUIT = 3,
		SIGTERM = 15,
		TRACE_SIGNAL_DELIVERED = 0, // rather than ignored
	};
	int signal = (int)context->args[0];
	if ((signal != SIGINT && signal != SIGQUIT && signal != SIGTERM) ||
	    (int)context->args[4] != TRACE_SIGNAL_DELIVERED)
		return 0;
	struct task_state *state = scope_lookup((struct task_struct *)context->args[2]);
	if (!state || state->was_told_to_stop)
		return 0;

	struct signal_record record = { .signal = signal };
	header_init(&record.header, RECORD_STOP_SIGNAL, &state->who);
	state->was_told_to_stop = ring_send(&record, sizeof(record), false);
	if (!state->was_told_to_stop)
		counter_add(COUNTER_SIGNALS_LOST, 1);
	return 0;
}

// A separate function, so that its record and scope_enter()'s are not on the 512-byte BPF stack
// together.
__noinline int send_exit(uint64_t task_address)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct task_state *state = scope_lookup(task);
	if (!state)
		return 0;

	struct usage_record record;
	usage_record_init(&record, RECORD_EXIT, task, state);

	// Threads that exit together may each see that none is left.
	struct signal_struct *signal = BPF_CORE_READ(task, signal);
	record.ends_process = BPF_CORE_READ(signal, live.counter) == 0;
	if (record.ends_process) {
		record.wait_status = BPF_CORE_READ(signal, flags) & SIGNAL_GROUP_EXIT
					     ? BPF_CORE_READ(signal, group_exit_code)
					     : BPF_CORE_READ(task, group_leader, exit_code);
		record.cgroup_id = task_cgroup_id(task);
		task_read_pipes(task, &record.pipes);
		record.oom_victim = BPF_CORE_READ(signal, oom_mm);
	}
	if (!ring_send(&record, sizeof(record), false))
		counter_add(COUNTER_EXITS_LOST, 1);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[0];
	uint32_t run = standby_begin(context, STANDBY_EXIT);
	struct task_state *state = scope_find(task);
	if (!state)
		return 0;
	standby_dismiss(STANDBY_EXIT, run, state, 0);
	if (!BPF_CORE_READ(task, signal, live.counter))
		title_note(TITLE_AT_END);
	send_exit(context->args[0]);
	return 0;
}

SEC("raw_tp")
int on_exit_standby(struct bpf_raw_tracepoint_args *context)
{
	return standby_check(context, STANDBY_EXIT, 0);
}

SEC("raw_tp/sched_process_free")
int on_free(struct bpf_raw_tracepoint_args *context)
{
	scope_leave(context->args[0], true);
	return 0;
}

// User space runs this before any other program.
SEC("raw_tp")
int set_clock(void)
{
	struct task_struct *self = current_task();
	struct nsproxy *namespaces = BPF_CORE_READ(self, nsproxy);
	struct time_namespace *clocks = BPF_CORE_READ(namespaces, time_ns);
	if (bpf_core_field_exists(clocks->offsets))
		clock_offset_ns = BPF_CORE_READ(clocks, offsets.monotonic.tv_sec) * 1000000000 +
				  BPF_CORE_READ(clocks, offsets.monotonic.tv_nsec);
	return 0;
}

// User space runs this on a thread that already exists, with an `enum adopt_mode`. Returns an
// `enum adoption`.
SEC("raw_tp")
int adopt(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = find_task(context->args[0]);
	bool follow = context->args[1] == ADOPT_AND_FOLLOW;
	if (!task)
		return ADOPTION_NO_SUCH_TASK;
	if (context->args[1] == ADOPT_NEVER || (!follow && !scope_covers(task)))
		return ADOPTION_NONE;
	if (scope_enter((uint64_t)task, follow ? ENTRY_FOLLOWED : 0)) {
		quota_note((uint64_t)task);
		return ADOPTION_NEW;
	}

	struct task_state *state = scope_lookup(task);
	if (!state)
		return ADOPTION_NONE;
	state->is_followed |= follow;
	return ADOPTION_KNOWN;
}

// User space runs this on each task still in scope at the end, to learn what it has used.
SEC("raw_tp")
int release(struct bpf_raw_tracepoint_args *context)
{
	scope_leave(context->args[0], false);
	return 0;
}

// Like `release`, but the task stays in scope. Usage is cumulative, so the next report makes up for
// a lost one.
SEC("raw_tp")
int report_usage(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[0];
	struct task_state *state = scope_lookup(task);
	struct usage_record record;
	if (state) {
		usage_record_init(&record, RECORD_USAGE, task, state);
		ring_send(&record, sizeof(record), false);
	}
	return 0;
}
