#include "recording/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/same_file.h"
#include "recording/output_claim.h"

static struct ember_error *check_path(const char *path)
{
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
	return output_lock(fd, path);
}

struct ember_error *output_file_init(struct output_file *file, const char *path)
{
	*file = OUTPUT_FILE_NONE;
	// Through a symbolic link, the file is replaced and the link kept.
	file->path = realpath(path, NULL) ?: string_copy(path);
	return check_path(path);
}

struct ember_error *output_file_claim(struct output_file *file, const char *path)
{
	TRY(output_file_init(file, path));
	// SQLite knows its files by their whole paths, whatever becomes of the working directory.
	OWNED(free) char *here = file->path[0] == '/' ? NULL : getcwd(NULL, 0);
	if (here) {
		OWNED(free) char *relative = file->path;
		file->path = string_format("%s/%s", strcmp(here, "/") == 0 ? "" : here, relative);
	}
	return output_claim(file->path, &file->claim_fd);
}

void output_file_deinit(struct output_file *file)
{
	free(TAKE(file->path));
	close_fd(&file->name_fd);
	close_fd(&file->fd);
	close_fd(&file->claim_fd);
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

bool output_path_leads_to(const char *path, int fd)
{
	struct stat held, named;
	return fstat(fd, &held) == 0 && stat(path, &named) == 0 && is_same_file(&held, &named);
}

static bool write_all(int fd, const char *bytes, size_t size)
{
	for (ssize_t written = 0; size; bytes += written, size -= (size_t)written)
		if ((written = write(fd, bytes, size)) < 0)
			return false;
	return true;
}

static bool write_contents(int fd, const struct contents *contents)
{
	if (contents->bytes)
		return write_all(fd, contents->bytes, contents->size);
	char bytes[1 << 15];
	ssize_t size;
	for (off_t at = 0; (size = pread(contents->fd, bytes, sizeof(bytes), at)) > 0; at += size)
		if (!write_all(fd, bytes, (size_t)size))
			return false;
	return !size;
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

struct ember_error *output_file_publish(struct output_file *file, const struct contents *contents)
{
	OWNED(free) char *path = NULL;
	close_fd(&file->name_fd);
	close_fd(&file->fd);
	file->fd = create_beside(file, &path);
	if (file->fd < 0)
		return error_errno("cannot write %s", file->path);

	ember_error_destroy(output_lock(file->fd, file->path)); // nobody else can have it yet
	if (write_contents(file->fd, contents) && (!contents->is_synced || fsync(file->fd) == 0) &&
	    (!contents->is_recording || remove_logs(file->path)) && put_in_place(file, path)) {
		file->name_fd = open(file->path, O_PATH | O_CLOEXEC);
		return NULL;
	}
	struct ember_error *error = error_errno("cannot write %s", file->path);
	if (path)
		unlink(path);
	return error;
}
