#include "capture/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "capture/jit_code.h"
#include "object/open.h"

#define DELETED_SUFFIX " (deleted)"

struct inode_number {
	uint64_t device, inode;
};

struct file {
	struct inode_number key;
	struct object *object;
	struct mapping_report report; // the latest; its path is the object's
	bool is_used;
};

struct root {
	uint32_t key; // the mount namespace
	int fd;
	bool is_used;
};

struct files {
	struct file *by_inode; // map
	struct root *roots; // map, of namespaces other than our own
	struct inode_number *unopened; // array
	uint32_t own_namespace;
	uint64_t last_id;
	struct object *vdso, *kernel_made; // the second for the likes of [vsyscall] and [uprobes]
};

static uint32_t namespace_of(const char *process)
{
	struct stat status;
	OWNED(free) char *path = string_format("/proc/%s/ns/mnt", process);
	return stat(path, &status) == 0 ? (uint32_t)status.st_ino : 0;
}

struct files *files_create(void)
{
	struct files *files = NEW(struct files);
	files->own_namespace = namespace_of("self");
	files->kernel_made = object_create(++files->last_id, OBJECT_ANONYMOUS, "[jit]");
	files->vdso = object_create(++files->last_id, OBJECT_VDSO, "[vdso]");
	object_attach_vdso(files->vdso);
	return files;
}

void files_destroy(struct files *files)
{
	if (!files)
		return;
	map_each(file, files->by_inode)
		object_release(file->object);
	map_each(root, files->roots)
		close(root->fd);
	hmfree(files->by_inode);
	hmfree(files->roots);
	arrfree(files->unopened);
	object_release(files->vdso);
	object_release(files->kernel_made);
	free(files);
}

// The device is not compared: btrfs and overlayfs give stat() another than they give perf.
static bool is_mapped_file(int fd, const struct mapping_report *report)
{
	struct stat status;
	struct statfs system;
	if (fstat(fd, &status) < 0 || fstatfs(fd, &system) < 0)
		return false;

	int64_t mapped_ns = report->time_ns + clock_ns(CLOCK_REALTIME) - monotonic_ns();
	bool has_changed = timespec_ns(status.st_ctim) > mapped_ns;
	if (has_changed && timespec_ns(status.st_mtim) > mapped_ns)
		return false;
	// overlayfs may show another inode too. But a file that was put at this path later, or
	// renamed to it, would have changed since.
	if (status.st_ino != report->inode)
		return system.f_type == OVERLAYFS_SUPER_MAGIC && !has_changed;

	// The number of a deleted inode is soon used again.
	long generation = 0;
	return !report->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
	       (uint32_t)generation == report->generation;
}

static int open_root(uint32_t pid)
{
	OWNED(free) char *path = string_format("/proc/%u/root", pid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static bool try_path(struct file *file, int root, const char *path)
{
	CLEANUP(close_fd) int fd = open_regular(root, path);
	if (fd < 0 && errno != ENOENT && errno != ESRCH)
		object_set_problem(file->object, strerror(errno));
	if (fd < 0 || !is_mapped_file(fd, &file->report))
		return false;
	object_attach(file->object, detach_from_mount(take_fd(&fd), (pid_t)file->report.pid));
	return true;
}

static int held_root(struct files *files, const struct process *process)
{
	struct root *root = hmgetp_null(files->roots, process->mount_namespace);
	if (!root)
		return OWN_ROOT;
	root->is_used = true;
	return root->fd;
}

static bool try_root_of(struct file *file, uint32_t pid)
{
	CLEANUP(close_fd) int root = open_root(pid);
	return root >= 0 && try_path(file, root, file->object->path);
}

// The link works even for a deleted file, but only while the mapping lasts.
static bool try_link(struct file *file, const struct mapping_report *mapping)
{
	OWNED(free)
	char *link = string_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
				   mapping->start, mapping->end);
	return try_path(file, OWN_ROOT, link);
}

static void try_if_same_file(void *context, const struct mapping_report *mapping)
{
	struct file *file = context;
	if (file->object->fd < 0 && mapping->inode == file->report.inode)
		try_link(file, mapping);
}

// Where a library's code comes first, the loader maps all of it as code and then cuts that down.
static bool try_present_mappings(struct file *file)
{
	procfs_each_code_mapping((pid_t)file->report.pid, try_if_same_file, file);
	return file->object->fd >= 0;
}

static void open_file(struct files *files, struct file *file, const struct process *process)
{
	struct object *object = file->object;
	int root = held_root(files, process);

	object_set_problem(object, "it was deleted or replaced before it could be opened");
	// A parent outlives a short process, and usually shares its root.
	bool is_open = try_link(file, &file->report) || try_path(file, root, object->path) ||
		       try_root_of(file, process->pid) || try_root_of(file, process->parent_pid) ||
		       try_present_mappings(file);
	if (!is_open)
		arrput(files->unopened, file->key);
	else if (root != OWN_ROOT)
		object->root = fcntl(root, F_DUPFD_CLOEXEC, 0);
}

static bool is_still_right(struct file *file, const struct mapping_report *report)
{
	if (file->report.generation && report->generation &&
	    file->report.generation != report->generation)
		return false;
	// One that has a problem is tried afresh, unless this is another part of the same load.
	return file->object->problem ? file->report.pid == report->pid && file->object->fd < 0
				     : object_is_intact(file->object);
}

static struct object *find_file(struct files *files, const struct process *process,
				const struct mapping_report *report)
{
	struct inode_number key = { report->device, report->inode };
	struct file *file = hmgetp_null(files->by_inode, key);
	if (file && is_still_right(file, report)) {
		file->is_used = true;
		return file->object;
	}
	if (file)
		object_release(file->object);

	struct file fresh = { .key = key, .report = *report, .is_used = true };
	fresh.object = object_create(++files->last_id, OBJECT_FILE, report->path);
	fresh.report.path = fresh.object->path;
	size_t length = strlen(report->path), suffix = strlen(DELETED_SUFFIX);
	if (length > suffix && strcmp(report->path + length - suffix, DELETED_SUFFIX) == 0)
		fresh.object->path[length - suffix] = '\0';

	open_file(files, &fresh, process);
	hmputs(files->by_inode, fresh);
	return fresh.object;
}

// Returns a descriptor, or OWN_ROOT.
static int find_root(struct files *files, const struct process *process)
{
	struct stat its, ours;
	CLEANUP(close_fd) int root = open_root(process->pid);
	if (root < 0 && held_root(files, process) != OWN_ROOT)
		return fcntl(held_root(files, process), F_DUPFD_CLOEXEC, 0);
	bool is_ours = root < 0 || (process->mount_namespace == files->own_namespace &&
				    fstat(root, &its) == 0 && stat("/", &ours) == 0 &&
				    its.st_dev == ours.st_dev && its.st_ino == ours.st_ino);
	return is_ours ? OWN_ROOT : take_fd(&root);
}

static struct object *find_generated_code(struct files *files, struct process *process)
{
	if (!process->generated_code) {
		CLEANUP(close_fd) int root = find_root(files, process);
		process->generated_code =
			object_create(++files->last_id, OBJECT_ANONYMOUS, "[jit]");
		process->generated_code->jit_names = jit_code_names(process, root);
	}
	return process->generated_code;
}

void files_inherit_generated_code(struct files *files, struct process *child,
				  const struct process *parent)
{
	struct object *own = find_generated_code(files, child);
	jit_names_inherit(own->jit_names, parent->generated_code->jit_names, child->start_ns);
	address_space_replace(&child->space, parent->generated_code, own);
}

static struct object *find_object(struct files *files, struct process *process,
				  const struct mapping_report *report)
{
	if (jit_code_is_dump(report)) {
		CLEANUP(close_fd) int root = find_root(files, process);
		jit_code_open_dump(find_generated_code(files, process)->jit_names, root, report);
		return process->generated_code;
	}
	if (report->inode) {
		struct object *file = find_file(files, process, report);
		return file->problem && jit_code_may_be_in(report->path)
			       ? find_generated_code(files, process)
			       : file;
	}
	// A 32-bit process has another one.
	if (strcmp(report->path, "[vdso]") == 0 && report->start > UINT32_MAX)
		return files->vdso;
	bool is_kernels =
		report->path[0] == '[' && strncmp(report->path, "[anon", strlen("[anon")) != 0;
	return is_kernels ? files->kernel_made : find_generated_code(files, process);
}

void files_map(struct files *files, struct process *process, const struct mapping_report *report)
{
	struct object *object = find_object(files, process, report);
	uint64_t offset = object->kind == OBJECT_ANONYMOUS ? report->start
			  : object->kind == OBJECT_FILE	   ? report->file_offset
							   : 0;
	address_space_add(&process->space,
			  (struct mapping){ report->start, report->end, offset, object });
}

static void hold_root(struct files *files, const struct process *process)
{
	CLEANUP(close_fd) int fd = open_root(process->pid);
	// The process may have gone, and its number to another.
	OWNED(free) char *name = string_format("%u", process->pid);
	if (fd >= 0 && namespace_of(name) == process->mount_namespace) {
		struct root root = { process->mount_namespace, take_fd(&fd), true };
		hmputs(files->roots, root);
	}
}

void files_enter_namespace(struct files *files, struct process *process, uint32_t mount_namespace)
{
	process->mount_namespace = mount_namespace;
	if (mount_namespace == files->own_namespace)
		return;
	if (held_root(files, process) == OWN_ROOT)
		hold_root(files, process);

	OWNED_ARRAY struct inode_number *unopened = TAKE(files->unopened);
	array_each(key, unopened) {
		struct file *file = hmgetp_null(files->by_inode, *key);
		if (file && file->object->fd < 0 && file->report.pid == process->pid)
			open_file(files, file, process);
		else
			arrput(files->unopened, *key);
	}
}

void files_trim(struct files *files)
{
	array_clear(files->unopened);
	for (ptrdiff_t i = hmlen(files->by_inode); i-- > 0;) {
		struct file file = files->by_inode[i];
		files->by_inode[i].is_used = false;
		if (!file.is_used && file.object->references == 1) {
			object_release(file.object);
			(void)hmdel(files->by_inode, file.key);
		}
	}
	for (ptrdiff_t i = hmlen(files->roots); i-- > 0;) {
		struct root root = files->roots[i];
		files->roots[i].is_used = false;
		if (!root.is_used) {
			close(root.fd);
			(void)hmdel(files->roots, root.key);
		}
	}
}
