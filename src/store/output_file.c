#include "store/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/memory.h"

// SQLite's own locks lie far into the file.
#define RECORDER_LOCK (&(struct flock){ .l_type = F_WRLCK, .l_len = 1 })

struct ember_error *output_file_init(struct output_file *file, const char *path)
{
	// Through a symbolic link, the file is replaced and the link kept.
	*file = (struct output_file){ .path = realpath(path, NULL) ?: string_copy(path), .fd = -1 };
	if (!*path)
		return error_new(EINVAL, "the name of the recording is empty");

	struct stat status;
	if (stat(path, &status) < 0)
		return errno == ENOENT ? NULL : error_errno("cannot write %s", path);
	if (!S_ISREG(status.st_mode))
		return error_new(EINVAL, "cannot write %s: a recording must be a regular file",
				 path);

	CLEANUP(close_fd) int fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return error_errno("cannot write %s", path);
	if (fcntl(fd, F_OFD_SETLK, RECORDER_LOCK) < 0 && errno == EAGAIN)
		return error_new(
			EBUSY, "another emberline is recording to %s; choose another file with -o",
			path);
	return NULL;
}

void output_file_deinit(struct output_file *file)
{
	free(file->path);
	close_fd(&file->fd);
}

// The file has no name, so that a kill leaves nothing behind. Only where the file system cannot do
// that does it get one, which the caller frees.
static int create_beside(const struct output_file *file, char **ret_path)
{
	const char *slash = strrchr(file->path, '/');
	OWNED(free)
	char *folder =
		string_format("%.*s.", slash ? (int)(slash + 1 - file->path) : 0, file->path);
	int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (fd >= 0 || errno != EOPNOTSUPP)
		return fd;
	*ret_path = string_format("%sember-XXXXXX", folder);
	return mkostemp(*ret_path, O_CLOEXEC);
}

struct ember_error *output_file_check_room(const struct output_file *file, int64_t size)
{
	OWNED(free) char *path = NULL;
	CLEANUP(close_fd) int fd = create_beside(file, &path);
	if (fd < 0 || (path && unlink(path) < 0) || (errno = posix_fallocate(fd, 0, size)))
		return error_errno("cannot write in the folder of %s", file->path);
	return NULL;
}

bool output_file_is_in_place(const struct output_file *file)
{
	struct stat held, named;
	return fstat(file->fd, &held) == 0 && stat(file->path, &named) == 0 &&
	       held.st_ino == named.st_ino;
}

static bool write_all(int fd, const char *bytes, size_t size)
{
	for (ssize_t written = 0; size; bytes += written, size -= (size_t)written)
		if ((written = write(fd, bytes, size)) < 0)
			return false;
	return true;
}

// SQLite would apply what a killed recorder left behind to the new file.
static bool remove_logs(const char *path)
{
	static const char *const suffixes[] = { "-wal", "-shm", "-journal" };
	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		OWNED(free) char *log = string_format("%s%s", path, suffixes[i]);
		if (unlink(log) < 0 && errno != ENOENT)
			return false;
	}
	return true;
}

static bool put_in_place(const struct output_file *file, const char *temporary_path)
{
	if (temporary_path)
		return rename(temporary_path, file->path) == 0;
	OWNED(free) char *link = string_format("/proc/self/fd/%d", file->fd);
	return (unlink(file->path) == 0 || errno == ENOENT) &&
	       linkat(AT_FDCWD, link, AT_FDCWD, file->path, AT_SYMLINK_FOLLOW) == 0;
}

struct ember_error *output_file_publish(struct output_file *file, const void *bytes, size_t size)
{
	OWNED(free) char *path = NULL;
	close_fd(&file->fd);
	file->fd = create_beside(file, &path);
	if (file->fd < 0)
		return error_errno("cannot write %s", file->path);

	fcntl(file->fd, F_OFD_SETLK, RECORDER_LOCK);
	if (write_all(file->fd, bytes, size) && remove_logs(file->path) && put_in_place(file, path))
		return NULL;
	struct ember_error *error = error_errno("cannot write %s", file->path);
	if (path)
		unlink(path);
	return error;
}
