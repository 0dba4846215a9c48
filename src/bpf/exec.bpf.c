// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reports each exec, with its path, working directory and arguments, and each one that failed.
#include "bpf/digest.h"
#include "bpf/file.h"
#include "bpf/path.h"
#include "bpf/standby.h"

#include ARCH_HEADER(bpf)

struct exec {
	struct exec_record record;
	struct strings_record strings;
	struct path_climb directory;
};

DEFINE_SCRATCH(exec, struct exec)
DEFINE_SCRATCH(failed_exec, struct exec_record)

__noinline int directory_step(uint32_t run)
{
	struct exec *exec = exec_get(run);
	return exec &&
	       path_climb_step(&exec->directory, exec->record.paths, sizeof(exec->record.paths));
}

static __always_inline void read_directory(struct task_struct *task, uint32_t run,
					   struct exec *exec)
{
	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	path_climb_begin(&exec->directory, field_address(fs, pwd), task);
	for (int i = 0; i < PATH_MAX_STEPS && directory_step(run); i++)
		;
	exec->record.directory_cut = !exec->directory.is_whole;
}

// Sends the piece of [start, end) that begins at `start`. Returns whether more should follow.
__noinline int send_strings_piece(uint32_t run, uint64_t start, uint64_t end)
{
	struct exec *exec = exec_get(run);
	if (!exec || start >= end)
		return false;

	uint64_t size = end - start;
	OPAQUE(size);
	if (size > STRINGS_PIECE_SIZE)
		size = STRINGS_PIECE_SIZE;
	return !bpf_probe_read_user(exec->strings.bytes, size, (void *)start) &&
	       ring_send(&exec->strings, offsetof(struct strings_record, bytes) + size, false);
}

__noinline int send_strings(uint32_t run, uint64_t start, uint64_t end)
{
	for (uint64_t done = 0; done < STRINGS_LIMIT; done += STRINGS_PIECE_SIZE)
		if (!send_strings_piece(run, start + done, end))
			break;
	return 0;
}

// The strings are read from the new image, where the kernel has just written them, so they are
// resident and the program has had no chance to change them.
static __always_inline void send_arguments(struct task_struct *task, uint32_t run,
					   struct exec *exec)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	exec->strings.header = exec->record.header;
	exec->strings.header.type = RECORD_STRINGS;

	if (settings.with_arguments) {
		uint64_t start = BPF_CORE_READ(mm, arg_start), end = BPF_CORE_READ(mm, arg_end);
		exec->record.arguments_size = end - start;
		exec->strings.is_environment = false;
		send_strings(run, start, end);
	}
	if (settings.with_environment) {
		uint64_t start = BPF_CORE_READ(mm, env_start), end = BPF_CORE_READ(mm, env_end);
		exec->record.environment_size = end - start;
		exec->strings.is_environment = true;
		send_strings(run, start, end);
	}
}

// A program may be deleted as soon as it has run, so user space hears of it before any sample.
static __always_inline void describe_program(struct task_struct *task, uint32_t run)
{
	struct vm_area_struct *code = task_vma(task, BPF_CORE_READ(task, mm, start_code));
	file_describe(FILE_PLACE_OF_EXEC(run), (uint64_t)task, (uint64_t)code, true);
}

// User space names a program after its path and its task's name. For a path that is too long for
// this, each process counts as a program of its own, until user space adds them up.
static __always_inline uint64_t digest_program(const struct exec_record *record, long path_size)
{
	enum {
		LONGEST_PATH = 256
	};
	if (path_size <= 0 || path_size > LONGEST_PATH)
		return 0;
	uint64_t digest = settings.key_seed[0];
	for (int i = 0; i < TASK_NAME_SIZE; i++)
		digest = digest_add(digest, (uint8_t)record->name[i]);
	for (int i = 0; i < LONGEST_PATH && record->paths[i]; i++)
		digest = digest_add(digest, (uint8_t)record->paths[i]);
	return digest;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[0];
	struct linux_binprm *binprm = (struct linux_binprm *)context->args[2];
	uint32_t run = standby_begin(context, STANDBY_EXEC);
	struct task_state *state = scope_find(task);
	struct exec *exec = exec_get(run);
	if (!state || !exec)
		return 0;

	state->who.tid = state->who.pid;
	state->exec_id = BPF_CORE_READ(task, self_exec_id);
	state->has_run_generated_code = false;
	state->exec_ns = now_ns();
	state->attachments[0] = ATTACHMENT_UNKNOWN;
	standby_dismiss(STANDBY_EXEC, run, state, state->exec_id);
	if (settings.with_stacks)
		describe_program(task, run);

	struct exec_record *record = &exec->record;
	header_init(&record->header, RECORD_EXEC, &state->who);
	record->max_rss_pages = BPF_CORE_READ(task, signal, maxrss);
	record->uid = (uint32_t)bpf_get_current_uid_gid();
	record->cgroup_id = task_cgroup_id(task);
	record->mount_namespace = task_mount_namespace(task);
	task_read_pipes(task, &record->pipes);
	bpf_get_current_comm(record->name, sizeof(record->name));

	long path_size = bpf_probe_read_kernel_str(record->paths, PATH_SIZE,
						   BPF_CORE_READ(binprm, filename));
	if (settings.key_parts & KEY_PROGRAM)
		state->program_digest = digest_program(record, path_size);
	exec->directory.size = path_size > 0 ? path_size : 1;
	read_directory(task, run, exec);
	send_arguments(task, run, exec);

	uint64_t size = exec->directory.size;
	OPAQUE(size);
	if (size > sizeof(record->paths) ||
	    !ring_send(record, offsetof(struct exec_record, paths) + size, false))
		counter_add(COUNTER_EXECS_LOST, 1);
	state->awaits_exec = false;
	title_note(TITLE_AT_EXEC);
	quota_note((uint64_t)task);
	if (settings.with_accesses)
		access_note_exec(ACCESS_PLACE(run, PLACE_OF_EXECS));
	if (settings.with_memory)
		memory_note();
	return 0;
}

SEC("raw_tp")
int on_exec_standby(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (struct task_struct *)context->args[0];
	return standby_check(context, STANDBY_EXEC, (uint32_t)BPF_CORE_READ(task, self_exec_id));
}

// A system call that is returning, and why it matters, if it does.
struct returning_call {
	uint32_t number;
	long result;
	bool names_file, is_failed_exec;
	uint64_t path; // of a failed exec
};

// Returns whether it matters.
static __always_inline bool read_returning_call(struct bpf_raw_tracepoint_args *context,
						struct returning_call *call)
{
	struct saved_registers *saved = (struct saved_registers *)context->args[0];
	call->result = (long)context->args[1];
	call->number = settings.with_accesses || settings.with_memory ? arch_call_number(saved) : 0;
	call->names_file = settings.with_accesses && (arch_file_call_shape(call->number) ||
						      arch_is_32_bit_open(call->number));
	call->is_failed_exec = settings.with_failed_execs && call->result < 0 &&
			       arch_exec_path(saved, &call->path);
	return call->names_file || call->is_failed_exec;
}

static __always_inline uint64_t call_event(const struct returning_call *call)
{
	return digest_add(call->number, (uint64_t)call->result << 32);
}

static __always_inline void send_failed_exec(uint32_t run, const struct returning_call *call)
{
	struct task_state *state = scope_find(current_task());
	struct exec_record *record = failed_exec_get(run);
	if (!state || !record)
		return;

	header_init(&record->header, RECORD_FAILED_EXEC, &state->who);
	record->error = (int32_t)-call->result;
	record->uid = (uint32_t)bpf_get_current_uid_gid();
	uint64_t size = bpf_probe_read_user_str(record->paths, PATH_SIZE, (void *)call->path);
	OPAQUE(size);
	if (!size || size > PATH_SIZE)
		size = 1; // the path is empty, or unreadable, in which case the helper wrote ""
	if (!ring_send(record, offsetof(struct exec_record, paths) + size, false))
		counter_add(COUNTER_FAILED_EXECS_LOST, 1);
}

// No tracepoint is particular to a failed exec or to files, so this sees every system call return,
// of every process. A call of a function is much of its cost, so it makes as few as it can.
SEC("raw_tp/sys_exit")
int on_syscall_exit(struct bpf_raw_tracepoint_args *context)
{
	if (!scope_may_hold(current_task()))
		return 0;
	struct returning_call call = { 0 };
	if (!read_returning_call(context, &call)) {
		if (settings.with_memory && arch_call_frees_memory(call.number))
			memory_note();
		return 0;
	}

	uint32_t run = standby_begin(context, STANDBY_SYSCALL_EXIT);
	if (call.names_file)
		access_note_call(ACCESS_PLACE(run, PLACE_OF_CALLS), context->args[0], call.number,
				 call.result);
	if (call.is_failed_exec)
		send_failed_exec(run, &call);
	if (settings.has_standbys)
		standby_dismiss(STANDBY_SYSCALL_EXIT, run, scope_lookup(current_task()),
				call_event(&call));
	return 0;
}

SEC("raw_tp")
int on_syscall_exit_standby(struct bpf_raw_tracepoint_args *context)
{
	struct returning_call call = { 0 };
	if (!scope_may_hold(current_task()) || !read_returning_call(context, &call))
		return 0;
	return standby_check(context, STANDBY_SYSCALL_EXIT, call_event(&call));
}
