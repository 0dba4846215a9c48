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

#define TRY_LIMIT 16

static int reopen(int handle)
{
	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	// Without O_NONBLOCK, a lease on the file would hold us up.
	return open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static int open_handle(int root, const char *path, int flags, unsigned resolve)
{
	struct open_how how = { .flags = (unsigned)flags | O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | resolve };
	if (root == OWN_ROOT)
		return open(path, (int)how.flags);

	// The kernel gives up on a path with ".." if anything at all is renamed or mounted
	// meanwhile.
	int fd, tries = 0;
	do
		fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	while (fd < 0 && errno == EAGAIN && ++tries < TRY_LIMIT);
	return fd;
}

static int open_if_regular(int root, const char *path, int flags, unsigned resolve)
{
	CLEANUP(close_fd) int handle = open_handle(root, path, flags, resolve);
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
	return open_if_regular(root, path, 0, 0);
}

int open_regular_exactly(int root, const char *path)
{
	return open_if_regular(root, path, O_NOFOLLOW, 0);
}

int open_regular_on_mount(int root, const char *path)
{
	return open_if_regular(root, path, 0, RESOLVE_NO_XDEV);
}

int open_directory(int root, const char *path)
{
	return open_handle(root, path, O_DIRECTORY, 0);
}

int open_directory_on_mount(int root, const char *path)
{
	return open_handle(root, path, O_DIRECTORY, RESOLVE_NO_XDEV);
}

int open_root_of(pid_t pid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	return open_directory(OWN_ROOT, path);
}

struct clone_request {
	int fd, mount_namespace, tree;
};

static void *clone_mount(void *context)
{
	struct clone_request *request = context;
	if (unshare(CLONE_FS) == 0 && setns(request->mount_namespace, CLONE_NEWNS) == 0)
		request->tree = (int)syscall(SYS_open_tree, request->fd, "",
					     AT_EMPTY_PATH | OPEN_TREE_CLONE | O_CLOEXEC);
	return NULL;
}

// A mount can be cloned only from within its namespace, which a thread enters for the purpose.
int open_private_mount(int directory, pid_t owner)
{
	char path[64];
	pthread_t thread;
	snprintf(path, sizeof(path), "/proc/%d/ns/mnt", owner);
	struct clone_request request = { directory, open(path, O_RDONLY | O_CLOEXEC), -1 };
	if (request.mount_namespace >= 0 && thread_start(&thread, clone_mount, &request))
		pthread_join(thread, NULL);
	close_fd(&request.mount_namespace);
	return request.tree;
}
