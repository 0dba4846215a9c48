#include "recording/earlier_recording.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "recording/output_file.h"

// A recording that was cut short has SQLite's -wal and -shm files beside it.
static const char *const suffixes[] = { "", "-wal", "-shm" };

struct earlier_recording {
	struct part {
		char *path;
		int fd; // or -1
		struct stat status;
	} parts[COUNT_OF(suffixes)];
};

struct earlier_recording *earlier_recording_hold(const char *path)
{
	struct earlier_recording *earlier = NEW(struct earlier_recording);
	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		struct part *part = &earlier->parts[i];
		part->path = string_format("%s%s", path, suffixes[i]);
		part->fd = open(part->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
		if (fstat(part->fd, &part->status) < 0 || !S_ISREG(part->status.st_mode))
			close_fd(&part->fd);
	}
	return earlier;
}

void earlier_recording_release(struct earlier_recording *earlier)
{
	if (!earlier)
		return;
	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		free(earlier->parts[i].path);
		close_fd(&earlier->parts[i].fd);
	}
	free(earlier);
}

static struct ember_error *put_back(const struct part *part)
{
	if (part->fd < 0)
		return unlink(part->path) < 0 && errno != ENOENT
			       ? error_errno("cannot remove %s", part->path)
			       : NULL;
	if (output_path_leads_to(part->path, part->fd))
		return NULL;

	CLEANUP(output_file_deinit) struct output_file file = OUTPUT_FILE_NONE;
	file.path = string_copy(part->path);
	TRY(output_file_publish(&file, &(struct contents){ .fd = part->fd }));
	fchmod(file.fd, part->status.st_mode & 0777);
	futimens(file.fd, (struct timespec[]){ part->status.st_atim, part->status.st_mtim });
	// Only root can give a file away, so for others it may have become their own.
	if (fchown(file.fd, part->status.st_uid, part->status.st_gid) < 0 && errno != EPERM)
		return error_errno("cannot give %s back to its owner", part->path);
	return NULL;
}

struct ember_error *earlier_recording_put_back(const struct earlier_recording *earlier)
{
	for (size_t i = 0; i < COUNT_OF(suffixes); i++)
		TRY(put_back(&earlier->parts[i]));
	return NULL;
}
