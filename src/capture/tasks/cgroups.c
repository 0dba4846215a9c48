#include "capture/tasks/cgroups.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/memory.h"
#include "base/procfs.h"

#define REMEMBERED_PATH_LIMIT 4096

struct cgroup_paths {
	char *mount; // NULL if there is none
	MAP(PAIR(uint64_t, char *)) by_id;
};

static char *find_mount(void)
{
	char buffer[4096];
	struct mntent mount;
	OWNED(fclose) FILE *mounts = fopen("/proc/self/mounts", "re");
	while (mounts && getmntent_r(mounts, &mount, buffer, sizeof(buffer)))
		if (strcmp(mount.mnt_type, "cgroup2") == 0)
			return string_copy(mount.mnt_dir);
	return NULL;
}

static bool is_cgroup(const char *path, struct stat *status)
{
	struct statfs system;
	return statfs(path, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC &&
	       stat(path, status) == 0 && S_ISDIR(status->st_mode);
}

struct ember_error *cgroup_find(const char *path, uint64_t *ret)
{
	struct stat status;
	OWNED(free) char *mount = find_mount();
	OWNED(free) char *whole = string_format("%s/%s", mount ?: "", path);
	if (!*path || (!is_cgroup(path, &status) && !(mount && is_cgroup(whole, &status))))
		return error_new(ENOENT,
				 "'%s' is not a version 2 cgroup; give a directory under "
				 "/sys/fs/cgroup, or the path after 0:: in /proc/PID/cgroup",
				 path);
	*ret = status.st_ino;
	return NULL;
}

struct cgroup_paths *cgroup_paths_create(void)
{
	struct cgroup_paths *paths = NEW(struct cgroup_paths);
	paths->mount = find_mount();
	return paths;
}

static void forget(struct cgroup_paths *paths)
{
	map_each(entry, paths->by_id)
		free(entry->value);
	map_free(&paths->by_id);
}

void cgroup_paths_destroy(struct cgroup_paths *paths)
{
	if (!paths)
		return;
	forget(paths);
	free(paths->mount);
	free(paths);
}

// A cgroup's id is its file handle.
static char *look_up(const char *mount, uint64_t id)
{
	enum {
		FILEID_KERNFS = 0xfe
	};
	OWNED(free) struct file_handle *handle = memory_zeroed(1, sizeof(*handle) + sizeof(id));
	handle->handle_bytes = sizeof(id);
	handle->handle_type = FILEID_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));
	CLEANUP(close_fd) int root = open(mount, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CLEANUP(close_fd)
	int fd = root < 0 ? -1 : open_by_handle_at(root, handle, O_PATH | O_CLOEXEC);
	OWNED(free) char *name = string_format("fd/%d", fd);
	OWNED(free) char *path = fd < 0 ? NULL : procfs_link(getpid(), name);
	if (!path || strncmp(path, mount, strlen(mount)) != 0)
		return NULL;
	return string_copy(path[strlen(mount)] ? path + strlen(mount) : "/");
}

const char *cgroup_paths_find(struct cgroup_paths *paths, uint64_t id)
{
	if (paths->mount && !map_has(&paths->by_id, id)) {
		if (paths->by_id.count == REMEMBERED_PATH_LIMIT)
			forget(paths);
		char *path = look_up(paths->mount, id);
		map_set(&paths->by_id, id, path);
	}
	return map_get(&paths->by_id, id);
}
