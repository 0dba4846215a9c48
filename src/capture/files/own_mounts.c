#include "capture/files/own_mounts.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "object/open.h"

static const char *const kept_busy[OWN_MOUNT_LIMIT] = { "/", ".", "/usr" };

static uint64_t mount_id(int directory, const char *path)
{
	struct statx status = { 0 };
	statx(directory, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status);
	return status.stx_mnt_id;
}

// The shortest part of a directory's path that is on the same mount.
static char *find_top(const char *directory, uint64_t id)
{
	OWNED(free) char *path = realpath(directory, NULL);
	for (size_t size = 1; path && size <= strlen(path);
	     size += 1 + strcspn(path + size + 1, "/")) {
		OWNED(free) char *part = string_format("%.*s", (int)size, path);
		if (mount_id(AT_FDCWD, part) == id)
			return TAKE(part);
		if (!path[size])
			break;
	}
	return NULL;
}

static bool includes(const struct own_mounts *mounts, uint64_t id)
{
	for (size_t i = 0; i < OWN_MOUNT_LIMIT; i++)
		if (mounts->each[i].top && mounts->each[i].id == id)
			return true;
	return false;
}

struct own_mounts own_mounts_find(void)
{
	struct own_mounts mounts = { 0 };
	for (size_t i = 0; i < OWN_MOUNT_LIMIT; i++) {
		uint64_t id = mount_id(AT_FDCWD, kept_busy[i]);
		if (!includes(&mounts, id))
			mounts.each[i] = (struct own_mount){ find_top(kept_busy[i], id), id };
	}
	return mounts;
}

void own_mounts_deinit(struct own_mounts *mounts)
{
	for (size_t i = 0; i < OWN_MOUNT_LIMIT; i++)
		free(mounts->each[i].top);
}

int own_mounts_open(const struct own_mounts *mounts, uint32_t number, const char *path)
{
	// A program that embeds the library may have moved to another directory.
	if (number >= OWN_MOUNT_LIMIT || !mounts->each[number].top ||
	    mount_id(AT_FDCWD, kept_busy[number]) != mounts->each[number].id)
		return -1;
	CLEANUP(close_fd) int top = open_directory(OWN_ROOT, mounts->each[number].top);
	return top < 0 ? -1 : open_regular_on_mount(top, path);
}

int own_mounts_open_directory(const struct own_mounts *mounts, const char *path)
{
	int fd = -1;
	for (size_t i = 0; i < OWN_MOUNT_LIMIT && fd < 0; i++) {
		const char *top = mounts->each[i].top;
		size_t size = top && top[1] ? strlen(top) : 0;
		if (!top || strncmp(path, top, size) != 0 || (path[size] && path[size] != '/'))
			continue;
		CLEANUP(close_fd) int root = open_directory(OWN_ROOT, top);
		fd = root < 0 ? -1 : open_directory_on_mount(root, path[size] ? path + size : "/");
	}
	return fd;
}

bool own_mounts_hold(const struct own_mounts *mounts, int fd)
{
	uint64_t id = mount_id(fd, "");
	return includes(mounts, id) || id == mount_id(AT_FDCWD, "/proc/self/exe");
}
