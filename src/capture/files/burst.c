#include "capture/files/burst.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/same_file.h"

// The keeper is checked after each read of this size, which takes some ten microseconds.
#define READ_SIZE (128U << 10)

static bool is_unchanged(int fd, const struct stat *before)
{
	struct stat now;
	return fstat(fd, &now) == 0 && is_same_file(&now, before) &&
	       now.st_size == before->st_size &&
	       timespec_ns(now.st_mtim) == timespec_ns(before->st_mtim);
}

// Gives what is in the page cache, if the file system can tell.
static ssize_t read_at(int fd, void *bytes, size_t size, uint64_t offset, bool may_block)
{
	struct iovec vector = { bytes, size };
	ssize_t done = may_block ? -1 : preadv2(fd, &vector, 1, (off_t)offset, RWF_NOWAIT);
	if (may_block || (done < 0 && errno == EOPNOTSUPP))
		return pread(fd, bytes, size, (off_t)offset);
	return done < 0 && errno == EAGAIN ? 0 : done;
}

static int read_borrowed(const struct file_finder *finder, struct spooled_file *file,
			 const struct borrowed_file *borrowed, bool may_block, char *buffer,
			 struct byte_range *ret)
{
	struct byte_range wanted;
	if (file->copy)
		wanted = elf_copy_next(file->copy, BURST_SIZE);
	else if (fstat(borrowed->fd, &file->original) == 0)
		wanted = elf_copy_first((uint64_t)file->original.st_size);
	else
		return errno;

	uint64_t done = 0;
	while (done < wanted.size && job_file_is_kept(finder, &file->file, borrowed)) {
		size_t size = wanted.size - done < READ_SIZE ? wanted.size - done : READ_SIZE;
		ssize_t got =
			read_at(borrowed->fd, buffer + done, size, wanted.offset + done, may_block);
		if (got < 0 || (may_block && (size_t)got < size))
			return got < 0 ? errno : ESTALE;
		if ((size_t)got < size) {
			// The disk goes on reading after the file has been closed.
			posix_fadvise(borrowed->fd, (off_t)(wanted.offset + done),
				      (off_t)(wanted.size - done), POSIX_FADV_WILLNEED);
			break;
		}
		done += size;
	}
	*ret = (struct byte_range){ wanted.offset, done };
	return is_unchanged(borrowed->fd, &file->original) ? 0 : ESTALE;
}

int burst_read(const struct file_finder *finder, struct spooled_file *file, bool may_block,
	       void *buffer, struct burst *ret)
{
	struct borrowed_file borrowed;
	*ret = (struct burst){ 0 };
	int code = job_file_borrow(finder, &file->file, file->related_path, &borrowed);
	if (code)
		return code;
	code = read_borrowed(finder, file, &borrowed,
			     may_block || borrowed.keeper == KEEPER_OURSELVES, buffer, &ret->range);
	ret->has_delayed_flush = !job_file_give_back(finder, &file->file, &borrowed);
	if (!code && !file->copy &&
	    !(file->copy = elf_copy_create((uint64_t)file->original.st_size)))
		return errno;
	return code;
}
