#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/same_file.h"
#include "base/user.h"
#include "recording/output_claim.h"

const char *sudo_user(void)
{
	const char *uid = getenv("SUDO_UID");
	return geteuid() == 0 && uid && *uid ? uid : NULL;
}

struct ember_error *output_open(const char *path, const char *user_name, mode_t mode, FILE **ret)
{
	if (!path || strcmp(path, "-") == 0) {
		*ret = stdout;
		return NULL;
	}

	OWNED(user_destroy) struct user *user = NULL;
	TRY(user_create(user_name, &user));
	WITH_RIGHTS_OF(user);
	CLEANUP(close_fd) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, mode);
	struct stat status;
	if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
		TRY(output_lock(fd, path));
		if (ftruncate(fd, 0) < 0)
			return error_errno("cannot write %s", path);
		// A file that was there before keeps its mode, which may show secrets to others.
		if (status.st_mode & 0666 & ~mode)
			fchmod(fd, status.st_mode & mode);
	}
	*ret = fd < 0 ? NULL : fdopen(take_fd(&fd), "w");
	return *ret ? NULL : error_errno("cannot write %s", path);
}

struct ember_error *output_check_apart(const char *path, const char *recording)
{
	struct stat first, second;
	bool is_same = path && stat(path, &first) == 0 && stat(recording, &second) == 0 &&
		       is_same_file(&first, &second);
	return is_same ? error_new(EINVAL, "%s is the recording itself; give -o another name", path)
		       : NULL;
}

struct ember_error *output_close(FILE *out, const char *path)
{
	bool failed = ferror(out);
	failed |= (out == stdout ? fflush(out) : fclose(out)) != 0;
	return failed ? error_errno("cannot write %s", out == stdout ? "the output" : path) : NULL;
}

struct patient_stream {
	int fd;
	struct relay *relay;
	bool has_given_up;
};

// The descriptor may be the command's too, so it cannot be made non-blocking.
static ssize_t write_patiently(void *cookie, const char *bytes, size_t size)
{
	enum {
		PATIENCE_MS = 200
	};
	struct patient_stream *stream = cookie;
	for (size_t done = 0; done < size;) {
		if (stream->has_given_up) {
			errno = EINTR;
			return 0;
		}
		if (poll(&(struct pollfd){ .fd = stream->fd, .events = POLLOUT }, 1, PATIENCE_MS) ==
		    0) {
			relay_tend(stream->relay);
			stream->has_given_up = stream->relay->was_asked_to_end;
			continue;
		}
		ssize_t written = write(stream->fd, bytes + done,
					size - done < PIPE_BUF ? size - done : PIPE_BUF);
		if (written < 0)
			return 0;
		done += (size_t)written;
	}
	return (ssize_t)size;
}

static int close_patient(void *cookie)
{
	free(cookie);
	return 0;
}

FILE *output_interruptible(FILE *out, struct relay *relay)
{
	struct patient_stream *stream = NEW(struct patient_stream);
	stream->fd = fileno(out);
	stream->relay = relay;
	return fopencookie(
		stream, "w",
		(cookie_io_functions_t){ .write = write_patiently, .close = close_patient });
}
