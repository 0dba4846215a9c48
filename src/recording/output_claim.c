#include "recording/output_claim.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/memory.h"

#define TRY_LIMIT 200

static struct ember_error *taken(const char *path)
{
	return error_new(EBUSY, "another emberline is writing to %s; choose another file with -o",
			 path);
}

static bool set_lock(int fd, short type, off_t byte)
{
	return fcntl(fd, F_OFD_SETLK,
		     &(struct flock){ .l_type = type, .l_start = byte, .l_len = 1 }) == 0;
}

static bool is_locked_by_another(int fd, off_t byte)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = byte, .l_len = 1 };
	// The kernel merges a winner's two adjacent locks into one of length 2. A wider lock is
	// some other program's.
	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK &&
	       (lock.l_len == 1 || lock.l_len == 2);
}

// A directory cannot be opened for writing, so it takes only read locks, which do not exclude one
// another. Each contender therefore locks first and then looks for a rival: of two, at least one
// sees the other. If both do, both back off for a random time. The winner also locks the next byte.
struct ember_error *output_claim(const char *path, int *ret_fd)
{
	OWNED(free) char *copy = string_copy(path);
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	off_t wanted = 2 * (off_t)crc32(0, (const Bytef *)name, (uInt)strlen(name)),
	      won = wanted + 1;
	CLEANUP(close_fd) int folder = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	*ret_fd = -1;
	for (int i = 0; i < TRY_LIMIT && !is_locked_by_another(folder, won); i++) {
		if (!set_lock(folder, F_RDLCK, wanted))
			return NULL;
		if (!is_locked_by_another(folder, wanted)) {
			set_lock(folder, F_RDLCK, won);
			*ret_fd = take_fd(&folder);
			return NULL;
		}
		set_lock(folder, F_UNLCK, wanted);
		usleep((useconds_t)(monotonic_ns() % 4999));
	}
	return taken(path);
}

struct ember_error *output_lock(int fd, const char *path)
{
	// SQLite's own locks lie far into the file.
	return !set_lock(fd, F_WRLCK, 0) && errno == EAGAIN ? taken(path) : NULL;
}
