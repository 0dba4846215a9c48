#include "capture/probes/file_users.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/memory.h"
#include "base/procfs.h"

struct mapped_range {
	unsigned long start, end;
	dev_t device;
	ino_t inode;
};

// Takes the next line of /proc/PID/maps: "START-END MODE OFFSET MAJOR:MINOR INODE PATH".
static bool next_range(char **maps, struct mapped_range *ret)
{
	char *line = strsep(maps, "\n"), *fields[5];
	for (size_t i = 0; i < COUNT_OF(fields); i++)
		if (!(fields[i] = strsep(&line, " ")))
			return false;
	char *rest;
	ret->start = strtoul(fields[0], &rest, 16);
	ret->end = strtoul(rest + !!*rest, NULL, 16);
	unsigned major = (unsigned)strtoul(fields[3], &rest, 16);
	ret->device = makedev(major, (unsigned)strtoul(rest + !!*rest, NULL, 16));
	ret->inode = strtoull(fields[4], NULL, 10);
	return true;
}

struct used_file used_file_identify(int fd, const void *mapping)
{
	struct stat status = { 0 };
	fstat(fd, &status);
	struct used_file file = { status.st_dev, status.st_dev,	 status.st_ino,
				  status.st_ino, status.st_size, 0 };
	OWNED(free) char *maps = procfs_read("/proc/self/maps");
	struct mapped_range range;
	for (char *rest = maps; next_range(&rest, &range);) {
		if (range.start == (uintptr_t)mapping) {
			file.mapped_device = range.device;
			file.mapped_inode = range.inode;
		}
	}
	return file;
}

// Whether a mapping is of another file with the same device and inode numbers. That happens in
// /proc/PID/maps, where the subvolumes of btrfs share a device. A different device from stat() is
// not proof by itself, as overlayfs shows one file under several.
static bool is_namesake(const struct used_file *file, pid_t pid, const struct mapped_range *range)
{
	struct stat status;
	OWNED(free)
	char *link = string_format("/proc/%d/map_files/%lx-%lx", pid, range->start, range->end);
	return stat(link, &status) == 0 && status.st_dev != file->device &&
	       status.st_size != file->size;
}

enum answer {
	NO,
	YES,
	UNKNOWN
};

static enum answer maps_file(const struct used_file *file, pid_t pid)
{
	OWNED(free) char *maps = procfs_read("/proc/%d/maps", pid);
	if (!maps) {
		OWNED(free) char *path = string_format("/proc/%d", pid);
		return access(path, F_OK) == 0 ? UNKNOWN : NO;
	}
	struct mapped_range range;
	for (char *rest = maps; next_range(&rest, &range);)
		if (range.inode == file->mapped_inode && range.device == file->mapped_device &&
		    !is_namesake(file, pid, &range))
			return YES;
	return NO;
}

// Only deleted files are passed to stat(), so that an unresponsive network file system cannot stall
// us.
static bool has_deleted_file_open(const struct used_file *file, pid_t pid)
{
	static const char mark[] = " (deleted)";
	OWNED(free) char *path = string_format("/proc/%d/fd", pid);
	OWNED(closedir) DIR *folder = opendir(path);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		char target[PATH_MAX];
		struct stat status;
		ssize_t size = readlinkat(dirfd(folder), entry->d_name, target, sizeof(target));
		if (size >= (ssize_t)strlen(mark) &&
		    memcmp(target + size - strlen(mark), mark, strlen(mark)) == 0 &&
		    fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 &&
		    status.st_dev == file->device && status.st_ino == file->inode)
			return true;
	}
	return false;
}

size_t used_file_count_bystanders(const struct used_file *file, const struct scope_test *scope)
{
	size_t count = 0;
	OWNED_ARRAY struct pid_array all = procfs_processes();
	array_each(pid, all)
		count += *pid != getpid() && !scope->covers(scope->context, *pid) &&
			 maps_file(file, procfs_live_thread(*pid)) == YES;
	return count;
}

bool used_file_is_mapped_in_scope(const struct used_file *file, const struct scope_test *scope)
{
	OWNED_ARRAY struct pid_array all = procfs_processes();
	array_each(pid, all)
		if (*pid != getpid() && scope->covers(scope->context, *pid) &&
		    maps_file(file, procfs_live_thread(*pid)) != NO)
			return true;
	return false;
}

// A process in the scope whose mappings cannot be read is assumed to use the file.
static bool is_user(const struct used_file *file, pid_t pid, const struct scope_test *scope)
{
	pid_t thread = procfs_live_thread(pid);
	enum answer answer = maps_file(file, thread);
	if (answer == UNKNOWN)
		return scope->covers(scope->context, pid);
	return answer == YES || has_deleted_file_open(file, thread);
}

bool used_file_is_in_use(struct used_file *file, const struct scope_test *scope)
{
	if (file->last_user && is_user(file, file->last_user, scope))
		return true;
	// A process may fork and exit during a search, and its child is then found by the next.
	for (int search = 0; search < 2; search++) {
		OWNED_ARRAY struct pid_array all = procfs_processes();
		array_each(pid, all) {
			if (*pid != getpid() && is_user(file, *pid, scope)) {
				file->last_user = *pid;
				return true;
			}
		}
	}
	return false;
}
