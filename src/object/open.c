#include "object/open.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"

static int reopen(int handle)
{
	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	// Without O_NONBLOCK, a lease on the file would hold us up.
	return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

int open_regular(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	CLEANUP(close_fd)
	int handle = root == OWN_ROOT ? open(path, O_PATH | O_CLOEXEC)
				      : (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	struct stat status;
	if (handle < 0 || fstat(handle, &status) < 0)
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : ENOEXEC;
		return -1;
	}
	return reopen(handle);
}

static uint64_t mount_id(int directory, const char *path)
{
	struct statx status = { 0 };
	statx(directory, path, AT_EMPTY_PATH, STATX_MNT_ID, &status);
	return status.stx_mnt_id;
}

int detach_from_mount(int fd)
{
	// Nobody unmounts the root, and a private mount costs a grace period.
	if (mount_id(fd, "") == mount_id(AT_FDCWD, "/"))
		return fd;

	CLEANUP(close_fd)
	int tree = (int)syscall(SYS_open_tree, fd, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | O_CLOEXEC);
	int detached = tree < 0 ? -1 : reopen(tree);
	if (detached < 0)
		return fd;
	close(fd);
	return detached;
}
