#include "capture/files/jit_code.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "base/same_file.h"
#include "object/open.h"

// A process's mappings are searched for a jitdump less and less often, beginning with this.
#define FIRST_SEARCH_INTERVAL (100 * MILLISECOND)

struct jit_places {
	struct jit_files base;
	const struct own_mounts *mounts;
	pid_t pid, parent_pid;
	uint32_t mount_namespace;

	// The process's /tmp is reached by `tmp_path` if we can see it, or else by `held_tmp`, a
	// private mount. With neither, it is reached through /proc/PID/root each time.
	char *map_name, *tmp_path;
	int held_tmp;

	char *dump_path;
	struct stat dump;
	int64_t search_ns, search_interval_ns;
};

static bool is_open_on(int fd, const struct stat *other)
{
	struct stat status;
	return fstat(fd, &status) == 0 && is_same_file(&status, other);
}

static uint32_t mount_namespace_of(pid_t pid)
{
	struct stat status;
	OWNED(free) char *path = string_format("/proc/%d/ns/mnt", pid);
	return stat(path, &status) == 0 ? (uint32_t)status.st_ino : 0;
}

// Opens the process's /tmp, through its parent if the process has gone: a parent outlives a short
// process, and usually shares its root. Gives the PID that was used.
static int open_its_tmp(const struct jit_places *places, pid_t *ret_pid)
{
	*ret_pid = places->pid;
	if (mount_namespace_of(*ret_pid) != places->mount_namespace)
		*ret_pid = places->parent_pid;
	errno = ENOENT;
	CLEANUP(close_fd)
	int root = mount_namespace_of(*ret_pid) == places->mount_namespace ? open_root_of(*ret_pid)
									   : -1;
	return root < 0 ? -1 : open_directory(root, "/tmp");
}

// Java writes its map as it exits, and a container's /tmp goes with its last process. A tmpfs has
// nothing to flush, so a private mount of it changes nothing for the job.
static int hold_if_tmpfs(int directory, pid_t owner)
{
	struct statfs system;
	return fstatfs(directory, &system) == 0 && system.f_type == TMPFS_MAGIC
		       ? open_private_mount(directory, owner)
		       : -1;
}

static void find_tmp(struct jit_places *places)
{
	pid_t pid;
	struct stat its, ours;
	CLEANUP(close_fd) int tmp = open_its_tmp(places, &pid);
	if (tmp < 0 || fstat(tmp, &its) < 0) {
		if (places->mount_namespace == mount_namespace_of(getpid()))
			places->tmp_path = string_copy("/tmp");
		return;
	}

	// Under chroot, it is a folder like any other.
	OWNED(free) char *root = procfs_link(pid, "root");
	OWNED(free) char *path = string_format("%s/tmp", root ?: "");
	CLEANUP(close_fd) int own = open_directory(OWN_ROOT, path);
	if (stat("/tmp", &ours) == 0 && is_open_on(tmp, &ours))
		places->tmp_path = string_copy("/tmp");
	else if (is_open_on(own, &its) && own_mounts_hold(places->mounts, own))
		places->tmp_path = TAKE(path);
	else
		places->held_tmp = hold_if_tmpfs(tmp, pid);
}

static int open_map(struct jit_files *base)
{
	const struct jit_places *places = (struct jit_places *)base;
	if (places->held_tmp >= 0)
		return open_regular_exactly(places->held_tmp, places->map_name);
	CLEANUP(close_fd)
	int tmp = places->tmp_path ? open_directory(OWN_ROOT, places->tmp_path)
				   : open_its_tmp(places, &(pid_t){ 0 });
	return tmp < 0 ? -1 : open_regular_exactly(tmp, places->map_name);
}

// A runtime announces its jitdump by mapping it as code. It writes the end of it as it exits, after
// which the file can be opened only by its own path, and only on one of our mounts.
static void note_if_dump(void *context, const struct mapping_report *mapping)
{
	struct jit_places *places = context;
	if (places->dump_path || !mapping->inode ||
	    fnmatch("*/jit-[0-9]*.dump", mapping->path, 0) != 0)
		return;

	OWNED(free)
	char *link = string_format("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
				   mapping->start, mapping->end);
	CLEANUP(close_fd) int fd = open_regular(OWN_ROOT, mapping->path);
	bool is_at_path =
		fd >= 0 && fstat(fd, &places->dump) == 0 && places->dump.st_ino == mapping->inode;
	bool is_in_tmp = strncmp(mapping->path, "/tmp/", strlen("/tmp/")) == 0 &&
			 !strchr(mapping->path + strlen("/tmp/"), '/');
	if (is_at_path && (is_in_tmp || own_mounts_hold(places->mounts, fd)))
		places->dump_path = string_copy(mapping->path);
	else if (stat(link, &places->dump) == 0)
		places->dump_path = TAKE(link);
}

static int open_dump(struct jit_files *base)
{
	struct jit_places *places = (struct jit_places *)base;
	if (!places->dump_path && monotonic_ns() >= places->search_ns) {
		procfs_each_code_mapping(procfs_live_thread(places->pid), note_if_dump, places);
		places->search_ns = monotonic_ns() + places->search_interval_ns;
		places->search_interval_ns *= 2;
	}
	CLEANUP(close_fd)
	int fd = places->dump_path ? open_regular(OWN_ROOT, places->dump_path) : -1;
	return is_open_on(fd, &places->dump) ? take_fd(&fd) : -1;
}

static void destroy(struct jit_files *base)
{
	struct jit_places *places = (struct jit_places *)base;
	close_fd(&places->held_tmp);
	free(places->map_name);
	free(places->tmp_path);
	free(places->dump_path);
	free(places);
}

// How far a process's CLOCK_MONOTONIC is ahead of the kernel's.
static int64_t clock_offset_ns(pid_t pid)
{
	OWNED(free) char *offsets = procfs_read("/proc/%d/timens_offsets", pid);
	char *numbers = offsets ? strchr(offsets, ' ') : NULL;
	int64_t seconds = numbers ? strtoll(numbers, &numbers, 10) : 0;
	return numbers ? seconds * SECOND + strtoll(numbers, NULL, 10) : 0;
}

struct jit_names *jit_code_names(const struct process *process, const struct own_mounts *mounts)
{
	pid_t pid = (pid_t)process->pid;
	struct jit_places *places = NEW(struct jit_places);
	*places = (struct jit_places){ .base = { open_map, open_dump, destroy },
				       .mounts = mounts,
				       .pid = pid,
				       .parent_pid = (pid_t)process->parent_pid,
				       .mount_namespace =
					       mount_namespace_of(pid) ?: process->mount_namespace,
				       .map_name = string_format("perf-%u.map", process->own_pid),
				       .held_tmp = -1,
				       .search_interval_ns = FIRST_SEARCH_INTERVAL };
	find_tmp(places);
	return jit_names_create((struct jit_owner){
		.files = &places->base,
		.uid = process->uid ?: (uid_t)procfs_status(pid, "Uid"),
		.start_ns = process->program_start_ns,
		.clock_offset_ns = clock_offset_ns(pid) - clock_offset_ns(getpid()),
	});
}

bool jit_code_may_be_in(const char *path)
{
	static const char *const patterns[] = { "/memfd:*", "/dev/zero*", "/SYSV*" };
	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (fnmatch(patterns[i], path, 0) == 0)
			return true;
	return false;
}
