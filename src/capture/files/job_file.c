#include "capture/files/job_file.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/memory.h"
#include "capture/loader/programs.h"
#include "capture/tasks/exec.h"
#include "object/open.h"

#define NEW_FILE_AGE (3600 * SECOND)

struct job_file job_file_from_record(const struct own_mounts *mounts,
				     const struct file_record *record, size_t size)
{
	const char *own_path = record->paths + record->path_size;
	struct job_file file = {
		.id = record->id,
		.loose_id = record->loose_id,
		.size = record->size,
		.modified_unix_ns = record->modified_unix_ns,
		.path = path_from_components(record->paths, own_path, record->path_is_cut),
		.own_mount = record->own_mount,
		.shares_our_view = record->shares_our_view,
		.user = { (pid_t)record->header.who.tid, (pid_t)record->header.who.pid,
			  (pid_t)record->parent_pid, record->start, record->end },
	};
	if (file.own_mount == NO_OWN_MOUNT)
		return file;

	file.own_path = path_from_components(own_path, (const char *)record + size, false);
	const char *top = mounts->each[file.own_mount].top;
	OWNED(free) char *place = string_format("%s%s", top[1] ? top : "", file.own_path);
	file.is_at_same_path = strcmp(place, file.path) == 0;
	// A toolchain that has just been unpacked keeps the times at which its files were built.
	int64_t lately_ns = clock_ns(CLOCK_REALTIME) - NEW_FILE_AGE;
	if (strncmp(place, "/usr/", strlen("/usr/")) == 0 ||
	    (file.size > LARGE_FILE_SIZE && record->modified_unix_ns < lately_ns))
		file.stay = STAY_CERTAIN;
	else if (record->changed_unix_ns < lately_ns)
		file.stay = STAY_LIKELY;
	return file;
}

struct job_file job_file_copy(const struct job_file *file)
{
	struct job_file copy = *file;
	copy.path = string_copy(file->path);
	copy.own_path = file->own_path ? string_copy(file->own_path) : NULL;
	return copy;
}

void job_file_deinit(struct job_file *file)
{
	free(file->path);
	free(file->own_path);
}

static bool is_mapped_at(const struct file_finder *finder, pid_t tid, uint64_t address, uint64_t id)
{
	return program_run(finder->check_mapping_fd,
			   (struct program_arguments){ { (uint64_t)tid, address, id } }) > 0;
}

// Returns a set of `enum descriptor_fact`.
static int facts_of(const struct file_finder *finder, int fd, pid_t tid, uint64_t id)
{
	int facts = program_run(finder->check_descriptor_fd,
				(struct program_arguments){ { (uint64_t)fd, (uint64_t)tid, id } });
	return facts < 0 ? 0 : facts;
}

static bool has_id(const struct file_finder *finder, int fd, uint64_t id)
{
	if (facts_of(finder, fd, 0, id) & DESCRIPTOR_HAS_ID)
		return true;
	// On overlayfs, only a mapping leads to the file in the layer below, which is the one that
	// has the id. The page is never touched.
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	if (page == MAP_FAILED)
		return false;
	bool is_same = is_mapped_at(finder, gettid(), (uintptr_t)page, id);
	munmap(page, 1);
	return is_same;
}

bool job_file_is(const struct file_finder *finder, const struct job_file *file, int fd)
{
	return has_id(finder, fd, file->id);
}

int job_file_open_in_place(const struct file_finder *finder, const struct job_file *file)
{
	return file->own_path ? own_mounts_open(&finder->mounts, file->own_mount, file->own_path)
			      : -1;
}

// A thread through which the process's mapping can be seen, or 0. Any one of them may have ended.
static pid_t find_mapper(const struct file_finder *finder, const struct job_file *file)
{
	const struct file_user *user = &file->user;
	if (is_mapped_at(finder, user->tid, user->start, file->loose_id))
		return user->tid;
	bool leader_maps_it = user->pid != user->tid &&
			      is_mapped_at(finder, user->pid, user->start, file->loose_id);
	return leader_maps_it ? user->pid : 0;
}

bool job_file_is_mapped(const struct file_finder *finder, const struct job_file *file)
{
	return find_mapper(finder, file);
}

// Consumes `fd`. Returns it if it is the file with that id, and otherwise -1 with errno set.
static int if_it_has_id(const struct file_finder *finder, int fd, uint64_t id)
{
	if (fd >= 0 && !has_id(finder, fd, id)) {
		close_fd(&fd);
		errno = ENOENT;
	}
	return fd;
}

// Unlike a link in /proc, a path still leads to the file once the job has let go of it. So the
// mapping is checked at the last moment.
static int open_by_path(const struct file_finder *finder, const struct job_file *file, pid_t mapper,
			const char *path)
{
	CLEANUP(close_fd) int root = open_root_of(mapper);
	if (root < 0)
		return -1;
	if (is_mapped_at(finder, mapper, file->user.start, file->loose_id))
		return open_regular(root, path);
	errno = ESRCH;
	return -1;
}

// After a chmod or the like, overlayfs leads from a mapping's link to a copy in the upper layer,
// while the mapping keeps the lower file. The copy keeps its size and time until it is written.
static bool is_copied_up(const struct job_file *file, int fd)
{
	struct statfs system;
	struct stat status;
	return fstatfs(fd, &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC &&
	       fstat(fd, &status) == 0 && (uint64_t)status.st_size == file->size &&
	       timespec_ns(status.st_mtim) == file->modified_unix_ns;
}

// The link works even for a deleted file, but it needs a capability, and the mapping's exact
// bounds.
static int open_mapped(const struct file_finder *finder, const struct job_file *file, pid_t mapper)
{
	OWNED(free)
	char *link = string_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapper,
				   file->user.start, file->user.end);
	int fd = open_regular(OWN_ROOT, link);
	if (fd >= 0 && !is_copied_up(file, fd))
		fd = if_it_has_id(finder, fd, file->loose_id);
	if (fd >= 0)
		return fd;

	int refusal = errno;
	OWNED(free) char *program = string_format("/proc/%d/exe", mapper);
	fd = if_it_has_id(finder, open_regular(OWN_ROOT, program), file->loose_id);
	if (fd >= 0)
		return fd;

	fd = if_it_has_id(finder, open_by_path(finder, file, mapper, file->path), file->loose_id);
	if (fd < 0 && errno == ENOENT)
		errno = refusal;
	return fd;
}

static int open_under_parent(const struct job_file *file, const char *path)
{
	CLEANUP(close_fd)
	int root = file->shares_our_view ? -1 : open_root_of(file->user.parent_pid);
	return root < 0 ? -1 : open_regular_on_mount(root, path);
}

int job_file_borrow(const struct file_finder *finder, const struct job_file *file,
		    const char *related_path, struct borrowed_file *ret)
{
	*ret = (struct borrowed_file){ -1, KEEPER_OURSELVES };
	if (!related_path)
		ret->fd = if_it_has_id(finder, job_file_open_in_place(finder, file), file->id);
	if (ret->fd >= 0)
		return 0;

	pid_t mapper = find_mapper(finder, file);
	if (mapper) {
		ret->keeper = KEEPER_MAPPING;
		ret->fd = related_path ? open_by_path(finder, file, mapper, related_path)
				       : open_mapped(finder, file, mapper);
		int code = ret->fd < 0 ? errno : 0;
		if (!code || find_mapper(finder, file))
			return code;
	}

	ret->keeper = KEEPER_PARENT;
	ret->fd = related_path
			  ? open_under_parent(file, related_path)
			  : if_it_has_id(finder, open_under_parent(file, file->path), file->id);
	return ret->fd < 0 ? ESRCH : 0;
}

bool job_file_is_kept(const struct file_finder *finder, const struct job_file *file,
		      const struct borrowed_file *borrowed)
{
	switch (borrowed->keeper) {
	case KEEPER_MAPPING:
		return find_mapper(finder, file);
	case KEEPER_PARENT:
		return facts_of(finder, borrowed->fd, file->user.parent_pid, 0) &
		       DESCRIPTOR_ON_ROOT;
	default:
		return true;
	}
}

bool job_file_give_back(const struct file_finder *finder, const struct job_file *file,
			struct borrowed_file *borrowed)
{
	bool is_in_time = job_file_is_kept(finder, file, borrowed) ||
			  !(facts_of(finder, borrowed->fd, 0, 0) & DESCRIPTOR_DELAYS_FLUSH);
	close_fd(&borrowed->fd);
	return is_in_time;
}
