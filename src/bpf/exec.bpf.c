// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reports each exec, with its path, working directory and arguments, and each one that failed.
#include "bpf/digest.h"
#include "bpf/file.h"
#include "bpf/path.h"
#include "bpf/scope.h"

#include ARCH_HEADER(bpf)

struct exec {
	struct exec_record record;
	struct strings_record strings;
	struct path_climb directory;
};

DEFINE_SCRATCH(exec, struct exec)
DEFINE_SCRATCH(failed_exec, struct exec_record)

__noinline int directory_step(void)
{
	struct exec *exec = exec_get(0);
	return exec &&
	       path_climb_step(&exec->directory, exec->record.paths, sizeof(exec->record.paths));
}

static __always_inline void read_directory(struct task_struct *task, struct exec *exec)
{
	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	path_climb_begin(&exec->directory, field_address(fs, pwd), task);
	for (int i = 0; i < PATH_MAX_STEPS && directory_step(); i++)
		;
	exec->record.directory_cut = !exec->directory.is_whole;
}

// Sends the piece of [start, end) that begins at `start`. Returns whether more should follow.
__noinline int send_strings_piece(uint64_t start, uint64_t end)
{
	struct exec *exec = exec_get(0);
	if (!exec || start >= end)
		return false;

	uint64_t size = end - start;
	OPAQUE(size);
	if (size > STRINGS_PIECE_SIZE)
		size = STRINGS_PIECE_SIZE;
	return !bpf_probe_read_user(exec->strings.bytes, size, (void *)start) &&
	       ring_send(&exec->strings, offsetof(struct strings_record, bytes) + size, false);
}

__noinline int send_strings(uint64_t start, uint64_t end)
{
	for (uint64_t done = 0; done < STRINGS_LIMIT; done += STRINGS_PIECE_SIZE)
		if (!send_strings_piece(start + done, end))
			break;
	return 0;
}

// The strings are read from the new image, where the kernel has just written them, so they are
// resident and the program has had no chance to change them.
static __always_inline void send_arguments(struct task_struct *task, struct exec *exec)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	exec->strings.header = exec->record.header;
	exec->strings.header.type = RECORD_STRINGS;

	if (settings.with_arguments) {
		uint64_t start = BPF_CORE_READ(mm, arg_start), end = BPF_CORE_READ(mm, arg_end);
		exec->record.arguments_size = end - start;
		exec->strings.is_environment = false;
		send_strings(start, end);
	}
	if (settings.with_environment) {
		uint64_t start = BPF_CORE_READ(mm, env_start), end = BPF_CORE_READ(mm, env_end);
		exec->record.environment_size = end - start;
		exec->strings.is_environment = true;
		send_strings(start, end);
	}
}

// A program may be deleted as soon as it has run, so user space hears of it before any sample.
static __always_inline void describe_program(struct task_struct *task)
{
	struct vm_area_struct *code = task_vma(task, BPF_CORE_READ(task, mm, start_code));
	file_describe(FILE_PLACE_WITHOUT_LANE, (uint64_t)task, (uint64_t)code, true);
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
	struct task_state *state = scope_find(task);
	struct exec *exec = exec_get(0);
	if (!state || !exec)
		return 0;

	state->who.tid = state->who.pid;
	state->exec_id = BPF_CORE_READ(task, self_exec_id);
	state->has_run_generated_code = false;
	state->exec_ns = now_ns();
	state->attachments[0] = ATTACHMENT_UNKNOWN;
	if (settings.with_stacks)
		describe_program(task);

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
	read_directory(task, exec);
	send_arguments(task, exec);

	uint64_t size = exec->directory.size;
	OPAQUE(size);
	if (size > sizeof(record->paths) ||
	    !ring_send(record, offsetof(struct exec_record, paths) + size, false))
		counter_add(COUNTER_EXECS_LOST, 1);
	state->awaits_exec = false;
	title_note(TITLE_AT_EXEC);
	quota_note((uint64_t)task);
	if (settings.with_accesses)
		access_note_exec();
	if (settings.with_memory)
		memory_note();
	return 0;
}

// No tracepoint is particular to a failed exec or to files, so this sees every system call return,
// of every process. A call of a function is much of its cost, so it makes as few as it can.
SEC("raw_tp/sys_exit")
int on_syscall_exit(struct bpf_raw_tracepoint_args *context)
{
	if (!scope_may_hold(current_task()))
		return 0;
	long result = (long)context->args[1];
	uint64_t path;
	if (settings.with_accesses || settings.with_memory) {
		uint32_t number = arch_call_number((struct saved_registers *)context->args[0]);
		if (settings.with_memory && arch_call_frees_memory(number))
			memory_note();
		else if (settings.with_accesses &&
			 (arch_file_call_shape(number) || arch_is_32_bit_open(number)))
			access_note_call(context->args[0], number, result);
	}
	if (!settings.with_failed_execs || result >= 0 ||
	    !arch_exec_path((struct saved_registers *)context->args[0], &path))
		return 0;

	struct task_state *state = scope_find(current_task());
	struct exec_record *record = failed_exec_get(0);
	if (!state || !record)
		return 0;

	header_init(&record->header, RECORD_FAILED_EXEC, &state->who);
	record->error = (int32_t)-result;
	record->uid = (uint32_t)bpf_get_current_uid_gid();
	uint64_t size = bpf_probe_read_user_str(record->paths, PATH_SIZE, (void *)path);
	OPAQUE(size);
	if (!size || size > PATH_SIZE)
		size = 1; // the path is empty, or unreadable, in which case the helper wrote ""
	if (!ring_send(record, offsetof(struct exec_record, paths) + size, false))
		counter_add(COUNTER_FAILED_EXECS_LOST, 1);
	return 0;
}
