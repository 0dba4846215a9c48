// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Describes the files that code runs from, and answers user space's questions about them. A BPF
// program takes no reference to what it reads, whereas reading /proc would keep a process's files
// and mounts busy for a moment.
#include "bpf/file.h"
#include "bpf/find_task.h"
#include "bpf/moved_code.h"
#include "bpf/path.h"
#include "bpf/scope.h"
#include "bpf/vma.h"

#define TMPFS_MAGIC 0x01021994

struct describer {
	struct file_record record;
	struct path_climb climb;
};

DEFINE_SCRATCH(describer, struct describer)

// A second copy of each description goes to the thread that fetches files, which cannot wait for
// the samples ahead of it in the main ring. Nothing depends on this copy but speed.
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 << 10);
} wanted_files SEC(".maps");

volatile uint64_t described_files[DESCRIBED_FILE_SLOTS];

// Set by add_own_mount(). `own_mounts` holds the addresses of dentries.
volatile uint64_t own_mounts[OWN_MOUNT_LIMIT];
volatile uint32_t own_mount_namespace;

__noinline uint64_t file_id(uint64_t inode_address)
{
	struct inode *inode = (struct inode *)inode_address;
	return inode_digest(inode, INODE_TIME_NS(inode, ctime));
}

__noinline int seen_path_step(uint32_t place)
{
	struct describer *describer = describer_get(place);
	return describer && path_climb_step(&describer->climb, describer->record.paths, PATH_SIZE);
}

// Climbs within one file system, so that chroot and bind mounts make no difference.
__noinline int own_path_step(uint32_t place)
{
	struct describer *describer = describer_get(place);
	if (!describer)
		return false;
	for (uint32_t i = 0; i < OWN_MOUNT_LIMIT; i++) {
		if ((uint64_t)describer->climb.dentry == own_mounts[i]) {
			describer->record.own_mount = i;
			return false;
		}
	}
	return path_climb_directory(&describer->climb, describer->record.paths,
				    sizeof(describer->record.paths));
}

// Writes the path from one of our own mounts after the first path, if there is one.
static __always_inline void write_own_path(uint32_t place, struct describer *describer,
					   struct dentry *dentry)
{
	describer->climb.dentry = dentry;
	for (int i = 0; i < PATH_MAX_STEPS && own_path_step(place); i++)
		;
	if (describer->record.own_mount == NO_OWN_MOUNT)
		describer->climb.size = describer->record.path_size;
}

// On overlayfs a mapping is of the file in the layer below. Since Linux 6.7 that is also what its
// path leads to, and the path that was opened follows the `struct file`. The flag that marks such a
// file changes between versions, so the path is believed if its two halves agree.
static __always_inline struct path *path_as_opened(struct file *file)
{
	struct backing_file *backing = (void *)file;
	if (bpf_core_field_exists(backing->user_path)) {
		struct path *path = field_address(backing, user_path);
		struct super_block *system = BPF_CORE_READ(path, mnt, mnt_sb);
		if (system && system == BPF_CORE_READ(path, dentry, d_sb))
			return path;
	}
	return field_address(file, f_path);
}

static __always_inline void write_paths(uint32_t place, struct describer *describer,
					struct task_struct *task, struct file *file)
{
	struct file_record *record = &describer->record;
	struct path *path = path_as_opened(file);
	describer->climb.size = 0;
	path_climb_begin(&describer->climb, path, task);
	record->shares_our_view = (uint64_t)describer->climb.root_dentry == own_mounts[0] &&
				  task_mount_namespace(task) == own_mount_namespace;
	for (int i = 0; i < PATH_MAX_STEPS && seen_path_step(place); i++)
		;
	record->path_size = describer->climb.size;
	record->path_is_cut = !describer->climb.is_whole;

	record->own_mount = NO_OWN_MOUNT;
	write_own_path(place, describer, BPF_CORE_READ(path, dentry));
	if (record->own_mount == NO_OWN_MOUNT && path != field_address(file, f_path))
		write_own_path(place, describer, BPF_CORE_READ(file, f_path.dentry));
}

__noinline int file_describe(uint32_t place, uint64_t task_address, uint64_t vma_address,
			     int is_wanted)
{
	struct task_struct *task = (struct task_struct *)task_address;
	struct vm_area_struct *vma = vma_home((struct vm_area_struct *)vma_address);
	struct file *file = BPF_CORE_READ(vma, vm_file);
	struct describer *describer = describer_get(place);
	if (!settings.with_stacks || !file || !describer)
		return true;

	struct file_record *record = &describer->record;
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	record->id = file_id((uint64_t)inode);
	if (file_is_described(record->id))
		return true;
	struct task_state *state = scope_lookup(task);
	if (!state)
		return false;

	header_init(&record->header, RECORD_FILE, &state->who);
	record->loose_id = file_loose_id(inode);
	record->start = BPF_CORE_READ(vma, vm_start);
	record->end = BPF_CORE_READ(vma, vm_end);
	record->size = BPF_CORE_READ(inode, i_size);
	record->changed_unix_ns = (int64_t)INODE_TIME_NS(inode, ctime);
	record->modified_unix_ns = (int64_t)INODE_TIME_NS(inode, mtime);
	record->is_deleted = !BPF_CORE_READ(inode, i_nlink);
	record->parent_pid = task_tid(BPF_CORE_READ(task, real_parent, group_leader));
	write_paths(place, describer, task, file);

	uint64_t size = describer->climb.size;
	OPAQUE(size);
	if (size > sizeof(record->paths))
		return false;
	size += offsetof(struct file_record, paths);
	if (is_wanted)
		bpf_ringbuf_output(&wanted_files, record, size, BPF_RB_FORCE_WAKEUP);
	if (!ring_send(record, size, false))
		return false;
	if (is_wanted)
		described_files[record->id % DESCRIBED_FILE_SLOTS] = record->id;
	return true;
}

static __always_inline struct file *own_file(uint64_t descriptor)
{
	struct task_struct *self = current_task();
	return read_pointer(BPF_CORE_READ(self, files, fdt, fd) + descriptor);
}

// User space runs the remaining programs itself, with BPF_PROG_TEST_RUN. This one takes an index
// into `own_mounts`, and a descriptor of that mount's top directory.
SEC("raw_tp")
int add_own_mount(struct bpf_raw_tracepoint_args *context)
{
	struct file *top = own_file(context->args[1]);
	uint64_t number = context->args[0];
	OPAQUE(number);
	if (number < OWN_MOUNT_LIMIT)
		own_mounts[number] = (uint64_t)BPF_CORE_READ(top, f_path.dentry);
	own_mount_namespace = task_mount_namespace(current_task());
	return 0;
}

// Takes a TID and an address, and sends the mapping there as a sample would.
SEC("raw_tp")
int report_mapping(struct bpf_raw_tracepoint_args *context)
{
	struct {
		struct record_header header;
		struct code_range range;
	} record = { 0 };
	struct task_struct *task = find_task(context->args[0]);
	struct vm_area_struct *vma = task_vma(task, context->args[1]);
	struct task_state *state = scope_lookup(task);
	if (!state || !vma || !code_range_read(vma, settings.page_shift, &record.range))
		return 0;
	header_init(&record.header, RECORD_MAPPINGS, &state->who);
	if (!file_describe(FILE_PLACE_OF_ADOPTION, (uint64_t)task, (uint64_t)vma, false) ||
	    !ring_send(&record, sizeof(record), false))
		counter_add(COUNTER_MAPPINGS_LOST, 1);
	return 0;
}

static __always_inline bool has_id(struct inode *inode, uint64_t id)
{
	return inode && (id == file_id((uint64_t)inode) || id == file_loose_id(inode));
}

// Takes a TID, an address, and either id of a file. Returns whether that file is mapped there, or
// around code that has been moved there.
SEC("raw_tp")
int check_mapping(struct bpf_raw_tracepoint_args *context)
{
	struct vm_area_struct *vma = task_vma(find_task(context->args[0]), context->args[1]);
	struct vm_area_struct *home = vma;
	for (uint32_t number = 0; number <= CLUE_COUNT; number++) {
		if (has_id(BPF_CORE_READ(home, vm_file, f_inode), context->args[2]))
			return true;
		home = (struct vm_area_struct *)vma_find((uint64_t)BPF_CORE_READ(vma, vm_mm),
							 moved_code_clue((uint64_t)vma, number));
	}
	return false;
}

// Takes a descriptor, a TID and an id. Returns a set of `enum descriptor_fact`.
SEC("raw_tp")
int check_descriptor(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = find_task(context->args[1]);
	struct file *file = own_file(context->args[0]);
	struct vfsmount *vfsmount = BPF_CORE_READ(file, f_path.mnt);
	struct mount *mount = enclosing(vfsmount, struct mount, mnt);
	struct super_block *system = BPF_CORE_READ(vfsmount, mnt_sb);

	int facts = has_id(BPF_CORE_READ(file, f_inode), context->args[2]) ? DESCRIPTOR_HAS_ID : 0;
	if (BPF_CORE_READ(task, fs, root.mnt) == vfsmount &&
	    !(BPF_CORE_READ(task, flags) & PF_EXITING))
		facts |= DESCRIPTOR_ON_ROOT;
	if (!BPF_CORE_READ(mount, mnt_ns) && BPF_CORE_READ(system, s_active.counter) == 1 &&
	    BPF_CORE_READ(system, s_magic) != TMPFS_MAGIC)
		facts |= DESCRIPTOR_DELAYS_FLUSH;
	return facts;
}
