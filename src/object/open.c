#include "object/open.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/thread.h"

static int reopen(int handle)
{
	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	// Without O_NONBLOCK, a lease on the file would hold us up.
	return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static int open_handle(int root, const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned)flags | O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT };
	return root == OWN_ROOT ? open(path, (int)how.flags)
				: (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

static int open_if_regular(int root, const char *path, int flags)
{
	CLEANUP(close_fd) int handle = open_handle(root, path, flags);
	struct stat status;
	if (handle < 0 || fstat(handle, &status) < 0)
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : ENOEXEC;
		return -1;
	}
	return reopen(handle);
}

int open_regular(int root, const char *path)
{
	return open_if_regular(root, path, 0);
}

int open_regular_exactly(int root, const char *path)
{
	return open_if_regular(root, path, O_NOFOLLOW);
}

int open_directory(int root, const char *path)
{
	return open_handle(root, path, O_DIRECTORY);
}

static uint64_t mount_id(int directory, const char *path)
{
	struct statx status = { 0 };
	statx(directory, path, AT_EMPTY_PATH, STATX_MNT_ID, &status);
	return status.stx_mnt_id;
}

struct clone_request {
	int fd, mount_namespace, tree;
};

static void *clone_mount(void *context)
{
	struct clone_request *request = context;
	if (request->mount_namespace < 0 ||
	    (unshare(CLONE_FS) == 0 && setns(request->mount_namespace, CLONE_NEWNS) == 0))
		request->tree = (int)syscall(SYS_open_tree, request->fd, "",
					     AT_EMPTY_PATH | OPEN_TREE_CLONE | O_CLOEXEC);
	return NULL;
}

// A mount can be cloned only from within its namespace, which a thread enters for the purpose.
static void clone_foreign_mount(struct clone_request *request, pid_t owner)
{
	char path[64];
	pthread_t thread;
	snprintf(path, sizeof(path), "/proc/%d/ns/mnt", owner);
	request->mount_namespace = open(path, O_RDONLY | O_CLOEXEC);
	if (request->mount_namespace >= 0 && thread_start(&thread, clone_mount, request))
		pthread_join(thread, NULL);
	close_fd(&request->mount_namespace);
}

int detach_from_mount(int fd, pid_t owner)
{
	// Nobody unmounts a root, and a private mount costs a grace period.
	char root[64];
	snprintf(root, sizeof(root), "/proc/%d/root", owner);
	uint64_t mount = mount_id(fd, "");
	if (mount == mount_id(AT_FDCWD, "/") || mount == mount_id(AT_FDCWD, root))
		return fd;

	struct clone_request request = { .fd = fd, .mount_namespace = -1, .tree = -1 };
	clone_mount(&request);
	if (request.tree < 0 && errno == EINVAL && owner)
		clone_foreign_mount(&request, owner);

	int detached = request.tree < 0 ? -1 : reopen(request.tree);
	close_fd(&request.tree);
	if (detached < 0)
		return fd;
	close(fd);
	return detached;
}
