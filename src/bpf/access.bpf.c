// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reports which files tasks open, execute, rename, link and delete, and which they look for.
//
// All of that is seen as a system call returns. A file that was opened is taken from the task's
// table of descriptors, so its path is the real one, whatever links or directories led to it. The
// other calls leave no descriptor, so they give the text that they were passed, and its directory.
#include "bpf/access.h"
#include "bpf/file_id.h"
#include "bpf/path.h"
#include "bpf/scope.h"

#include ARCH_HEADER(bpf)

#define ENOENT 2
#define ENOTDIR 20
#define AT_FDCWD (-100)
#define S_IFREG 0100000
#define FMODE_READ 0x1
#define FMODE_WRITE 0x2

#define PROC_SUPER_MAGIC 0x9fa0
#define SYSFS_MAGIC 0x62656572
#define CGROUP_SUPER_MAGIC 0x27e0eb
#define CGROUP2_SUPER_MAGIC 0x63677270

// A shell can redirect these, and takes those above them for itself.
#define INHERITED_DESCRIPTORS 10

struct access {
	struct access_record record;
	struct path_climb climb;
	uint64_t arguments[NO_ARGUMENT + 1];
};

DEFINE_SCRATCH(access, struct access)

__noinline int access_climb_step(uint32_t place)
{
	struct access *access = access_get(place);
	if (!access)
		return false;
	// The first path leaves room for the second.
	return access->record.path_ends[0]
		       ? path_climb_step(&access->climb, access->record.paths, 2 * ACCESS_PATH_SIZE)
		       : path_climb_step(&access->climb, access->record.paths, ACCESS_PATH_SIZE);
}

// Adds a path to the record: the user's text, if there is any, and then the `struct path` at
// `directory` unless the text is absolute. Returns false if the text cannot be read.
__noinline int access_add_path(uint32_t place, uint64_t text, uint64_t directory)
{
	struct access *access = access_get(place);
	if (!access)
		return false;
	struct access_record *record = &access->record;
	uint64_t start = record->path_ends[0];
	OPAQUE(start);
	if (start > ACCESS_PATH_SIZE)
		return false;

	record->paths[start] = '\0';
	long size =
		text ? bpf_probe_read_user_str(record->paths + start, PATH_SIZE, (void *)text) : 1;
	if (size <= 0)
		return false;
	bool is_relative = directory && record->paths[start] != '/';
	access->climb.size = start + size;
	access->climb.is_whole = true;
	if (is_relative) {
		path_climb_begin(&access->climb, (struct path *)directory, current_task());
		for (int i = 0; i < PATH_MAX_STEPS && access_climb_step(place); i++)
			;
	}
	if (!record->path_ends[0]) {
		record->is_cut[0] = !access->climb.is_whole;
		record->path_ends[0] = access->climb.size;
	}
	record->is_cut[1] = !access->climb.is_whole;
	record->path_ends[1] = access->climb.size;
	return true;
}

// Returns false if the current task is not being recorded.
__noinline int access_begin(uint32_t place, uint32_t kind)
{
	struct access *access = access_get(place);
	struct task_state *state = scope_lookup(current_task());
	if (!access || !state)
		return false;
	__builtin_memset(&access->record, 0, offsetof(struct access_record, paths));
	header_init(&access->record.header, RECORD_ACCESS, &state->who);
	access->record.kind = kind;
	return true;
}

// What accesses have put in the ring since it was last under half full.
volatile uint64_t sent_while_crowded;

// A job can touch files faster than they can be stored, and such a flood must cost no samples and
// no processes. So past half of the ring, whatever has filled that, accesses get only an eighth
// more.
static __always_inline bool has_room_for_access(uint64_t size)
{
	if (ring_used() <= settings.ring_size / 2) {
		if (sent_while_crowded)
			sent_while_crowded = 0;
		return true;
	}
	if (sent_while_crowded > settings.ring_size / 8)
		return false;
	__sync_fetch_and_add(&sent_while_crowded, size);
	return true;
}

__noinline int access_send(uint32_t place)
{
	struct access *access = access_get(place);
	if (!access)
		return 0;
	uint64_t size = access->record.path_ends[1];
	OPAQUE(size);
	if (size > sizeof(access->record.paths))
		return 0;
	size += offsetof(struct access_record, paths);
	if (!has_room_for_access(size) || !ring_send(&access->record, size, false))
		counter_add(COUNTER_ACCESSES_LOST, 1);
	return 0;
}

// Devices, pipes, directories and the kernel's own files are neither inputs nor outputs.
static __always_inline bool holds_data(struct inode *inode)
{
	unsigned long magic = BPF_CORE_READ(inode, i_sb, s_magic);
	return (BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFREG && magic != PROC_SUPER_MAGIC &&
	       magic != SYSFS_MAGIC && magic != CGROUP_SUPER_MAGIC && magic != CGROUP2_SUPER_MAGIC;
}

__noinline int access_note_open_file(uint32_t place, uint64_t file_address, int is_program)
{
	struct file *file = (struct file *)file_address;
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	uint32_t mode = BPF_CORE_READ(file, f_mode);
	struct access *access = access_get(place);
	enum access_kind kind = is_program	     ? ACCESS_EXEC
				: mode & FMODE_WRITE ? ACCESS_WRITE
						     : ACCESS_READ;
	if (!access || !(mode & (FMODE_READ | FMODE_WRITE)) || !holds_data(inode) ||
	    !access_begin(place, kind))
		return 0;

	struct file_state *state = &access->record.file;
	state->device = BPF_CORE_READ(inode, i_sb, s_dev);
	state->inode = BPF_CORE_READ(inode, i_ino);
	state->generation = BPF_CORE_READ(inode, i_generation);
	state->size = BPF_CORE_READ(inode, i_size);
	state->mtime_ns = (int64_t)INODE_TIME_NS(inode, mtime);
	access->record.also_reads = kind == ACCESS_WRITE && (mode & FMODE_READ) && state->size;
	access_add_path(place, 0, (uint64_t)field_address(file, f_path));
	return access_send(place);
}

// Adds one of the paths that the system call was given.
__noinline int access_add_argument(uint32_t place, uint32_t shape, int is_from)
{
	struct access *access = access_get(place);
	if (!access)
		return false;
	uint64_t directory_at = SHAPE_DIRECTORY(shape, is_from),
		 path_at = SHAPE_PATH(shape, is_from);
	OPAQUE(directory_at);
	OPAQUE(path_at);
	if (directory_at > NO_ARGUMENT || path_at >= NO_ARGUMENT)
		return true;

	int descriptor = (int)access->arguments[directory_at];
	struct task_struct *task = current_task();
	struct fs_struct *fs = BPF_CORE_READ(task, fs);
	struct path *directory = field_address(fs, pwd);
	if (descriptor != AT_FDCWD) {
		struct file *file = task_file(current_task(), descriptor);
		directory = field_address(file, f_path);
	}
	// What a symbolic link says is only text, until someone follows it.
	if (is_from && SHAPE_KIND(shape) == ACCESS_SYMLINK)
		directory = NULL;
	return access_add_path(place, access->arguments[path_at], (uint64_t)directory);
}

// Reads what a stat() has told the task. Returns false unless it asked about a regular file by
// name.
__noinline int access_read_status(uint32_t place, uint32_t shape)
{
	// Offsets in struct stat and struct statx.
	bool is_statx = shape == LIKE_STATX;
	unsigned mode_at = is_statx ? 28 : STAT_MODE_OFFSET, size_at = is_statx ? 40 : 48,
		 mtime_at = is_statx ? 112 : 88;

	struct access *access = access_get(place);
	if (!access)
		return false;
	const char *status = (const char *)access->arguments[SHAPE_BUFFER(shape)];
	char first;
	uint16_t mode;
	struct {
		int64_t seconds;
		uint32_t nanoseconds;
	} mtime;
	bpf_probe_read_user(&first, 1, (void *)access->arguments[SHAPE_PATH(shape, false)]);
	if (!first || bpf_probe_read_user(&mode, sizeof(mode), status + mode_at) ||
	    (mode & S_IFMT) != S_IFREG)
		return false;
	bpf_probe_read_user(&access->record.file.size, sizeof(uint64_t), status + size_at);
	bpf_probe_read_user(&mtime, sizeof(mtime), status + mtime_at);
	access->record.file.mtime_ns = mtime.seconds * 1000000000 + mtime.nanoseconds;
	return true;
}

// Reports a call that has left no descriptor.
__noinline int access_note_paths(uint32_t place, uint64_t saved_address, uint32_t shape,
				 uint32_t kind)
{
	struct access *access = access_get(place);
	if (!access || !access_begin(place, kind))
		return 0;
	arch_read_path_arguments((struct saved_registers *)saved_address, access->arguments);
	access->arguments[NO_ARGUMENT] = (uint64_t)AT_FDCWD;
	if (kind == ACCESS_STAT && !access_read_status(place, shape))
		return 0;
	if (access_add_argument(place, shape, false) && access_add_argument(place, shape, true))
		return access_send(place);
	counter_add(COUNTER_ACCESSES_UNREADABLE, 1);
	return 0;
}

__noinline int access_note_call(uint32_t place, uint64_t saved_address, uint32_t number,
				int64_t result)
{
	struct saved_registers *saved = (struct saved_registers *)saved_address;
	bool is_missing = result == -ENOENT || result == -ENOTDIR;
	if (result < 0 && !is_missing)
		return 0;
	uint32_t shape = arch_file_call_shape(number);
	enum access_kind kind = SHAPE_KIND(shape);
	bool is_lookup = kind == ACCESS_READ || kind == ACCESS_MISSING || kind == ACCESS_STAT;
	bool is_wanted = shape && (is_missing ? is_lookup : kind != ACCESS_MISSING);
	if (!is_wanted && !arch_is_32_bit_open(number))
		return 0;

	struct task_state *state = scope_lookup(current_task());
	if (!state || state->awaits_exec)
		return 0;
	if (arch_is_32_bit_call(saved)) {
		counter_add(COUNTER_ACCESSES_32_BIT, arch_is_32_bit_open(number));
		return 0;
	}
	if (!is_wanted)
		return 0;
	if (is_missing || kind != ACCESS_READ)
		return access_note_paths(place, saved_address, shape,
					 is_missing ? ACCESS_MISSING : kind);

	// Another thread may have closed it already.
	struct file *file = task_file(current_task(), result);
	if (!file)
		counter_add(COUNTER_ACCESSES_UNREADABLE, 1);
	return access_note_open_file(place, (uint64_t)file, false);
}

__noinline int access_note_exec(uint32_t place)
{
	struct task_struct *task = current_task();
	access_note_open_file(place, (uint64_t)BPF_CORE_READ(task, mm, exe_file), true);
	for (uint32_t descriptor = 0; descriptor < INHERITED_DESCRIPTORS; descriptor++)
		access_note_open_file(place, (uint64_t)task_file(current_task(), descriptor),
				      false);
	return 0;
}
