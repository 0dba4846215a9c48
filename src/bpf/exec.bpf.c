// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reports each exec, with its path, working directory and arguments, and each one that failed.
#include "bpf/file_key.h"
#include "bpf/scope.h"

#include ARCH_HEADER(bpf)

#define MAX_DIRECTORY_STEPS 256
#define NAME_SIZE 256

struct exec {
	struct exec_record record;
	struct strings_record strings;
	uint64_t paths_size;
	// The part of the working directory that is still to be written.
	struct dentry *dentry, *root_dentry;
	struct vfsmount *mount, *root_mount;
};

DEFINE_SCRATCH(exec, struct exec)
DEFINE_SCRATCH(failed_exec, struct exec_record)

// The programs that user space has been woken for.
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct file_key);
	__type(value, bool);
} programs_seen SEC(".maps");

// Takes one step from the working directory towards the root. Returns whether to go on.
__noinline int directory_step(void)
{
	struct exec *exec = exec_get(0);
	if (!exec)
		return false;

	struct dentry *dentry = exec->dentry;
	struct vfsmount *vfsmount = exec->mount;
	struct mount *mount = enclosing(vfsmount, struct mount, mnt);
	struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
	bool is_mount_root = dentry == BPF_CORE_READ(vfsmount, mnt_root);

	if ((dentry == exec->root_dentry && vfsmount == exec->root_mount) ||
	    (is_mount_root && parent == mount)) {
		exec->record.directory_cut = false;
		return false;
	}
	if (is_mount_root) {
		exec->dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		exec->mount = field_address(parent, mnt);
		return true;
	}

	uint64_t used = exec->paths_size;
	exec->dentry = BPF_CORE_READ(dentry, d_parent);
	const unsigned char *name = BPF_CORE_READ(dentry, d_name.name);
	if (exec->dentry == dentry)
		return false;
	OPAQUE(used);
	if (used > sizeof(exec->record.paths) - NAME_SIZE)
		return false;
	long size = bpf_probe_read_kernel_str(exec->record.paths + used, NAME_SIZE, name);
	if (size <= 0)
		return false;
	exec->paths_size += size;
	return true;
}

static __always_inline void read_directory(struct task_struct *task, struct exec *exec)
{
	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	exec->dentry = BPF_CORE_READ(fs, pwd.dentry);
	exec->mount = BPF_CORE_READ(fs, pwd.mnt);
	exec->root_dentry = BPF_CORE_READ(fs, root.dentry);
	exec->root_mount = BPF_CORE_READ(fs, root.mnt);
	exec->record.directory_cut = true;
	for (int i = 0; i < MAX_DIRECTORY_STEPS && directory_step(); i++)
		;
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

static __always_inline bool is_first_run(struct linux_binprm *binprm)
{
	struct file_key key;
	file_key_read(BPF_CORE_READ(binprm, file), &key);
	return !bpf_map_lookup_elem(&programs_seen, &key) &&
	       !bpf_map_update_elem(&programs_seen, &key, &(bool){ true }, BPF_NOEXIST);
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

	struct exec_record *record = &exec->record;
	header_init(&record->header, RECORD_EXEC, &state->who);
	record->max_rss_pages = BPF_CORE_READ(task, signal, maxrss);
	record->uid = (uint32_t)bpf_get_current_uid_gid();
	record->mount_namespace = task_mount_namespace(task);
	task_read_pipes(task, &record->pipes);
	bpf_get_current_comm(record->name, sizeof(record->name));

	long path_size = bpf_probe_read_kernel_str(record->paths, PATH_SIZE,
						   BPF_CORE_READ(binprm, filename));
	exec->paths_size = path_size > 0 ? path_size : 1;
	read_directory(task, exec);
	send_arguments(task, exec);

	// A new program may be deleted as soon as it has run, so user space must open it now.
	bool is_urgent = is_first_run(binprm);
	uint64_t size = exec->paths_size;
	OPAQUE(size);
	if (size > sizeof(record->paths) ||
	    !ring_send(record, offsetof(struct exec_record, paths) + size, is_urgent))
		counter_add(COUNTER_EXECS_LOST, 1);
	state->awaits_exec = false;
	return 0;
}

// No tracepoint is particular to a failed exec, so this sees every system call return.
SEC("raw_tp/sys_exit")
int on_syscall_exit(struct bpf_raw_tracepoint_args *context)
{
	long result = (long)context->args[1];
	uint64_t path;
	if (result >= 0 || !arch_exec_path((struct saved_registers *)context->args[0], &path))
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
		size = 1; // empty, or unreadable and the helper has left it empty
	if (!ring_send(record, offsetof(struct exec_record, paths) + size, false))
		counter_add(COUNTER_FAILED_EXECS_LOST, 1);
	return 0;
}
