#include "recording/output_rescue.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "recording/output_claim.h"

#define NAME_TRIES 1000

char *output_current_path(int fd)
{
	OWNED(free) char *link = string_format("/proc/self/fd/%d", fd);
	OWNED(free) char *path = realpath(link, NULL);
	return path && output_path_leads_to(path, fd) ? TAKE(path) : NULL;
}

// On success, the new file takes the place of `file`.
static struct ember_error *publish_at(struct output_file *file, const char *path,
				      const struct contents *contents)
{
	CLEANUP(output_file_deinit) struct output_file fresh = OUTPUT_FILE_NONE;
	fresh.path = string_copy(path);
	TRY(output_claim(path, &fresh.claim_fd));
	// A link that the job has put here is replaced, and never followed.
	struct stat status;
	CLEANUP(close_fd)
	int other = lstat(path, &status) == 0 && S_ISREG(status.st_mode)
			    ? open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)
			    : -1;
	TRY(output_lock(other, path));
	TRY(output_file_publish(&fresh, contents));
	fresh.is_elsewhere = true;
	SWAP(*file, fresh);
	return NULL;
}

// An ordinary name, then "2-name", "3-name" and so on.
static bool publish_in(struct output_file *file, const char *folder, const char *name,
		       const struct contents *contents)
{
	for (int number = 1; number <= NAME_TRIES; number++) {
		OWNED(free)
		char *path = number == 1 ? string_format("%s/%s", folder, name)
					 : string_format("%s/%d-%s", folder, number, name);
		struct stat status;
		if (lstat(path, &status) == 0)
			continue;
		OWNED(ember_error_destroy)
		struct ember_error *error = publish_at(file, path, contents);
		if (!error || ember_error_code(error) != EBUSY)
			return !error;
	}
	return false;
}

static bool publish_nearby(struct output_file *file, const char *wanted,
			   const struct contents *contents)
{
	OWNED(free) char *folder = string_copy(wanted);
	for (char *slash; (slash = strrchr(folder, '/'));) {
		*slash = '\0';
		if (publish_in(file, folder, basename(wanted), contents))
			return true;
	}
	return publish_in(file, secure_getenv("TMPDIR") ?: "/tmp", basename(wanted), contents);
}

struct ember_error *output_rescue(struct output_file *file, const struct contents *contents)
{
	OWNED(free) char *wanted = string_copy(file->path);
	OWNED(free) char *moved = output_current_path(file->name_fd);
	bool was_elsewhere = file->is_elsewhere;
	// Our own locks would keep us out.
	close_fd(&file->fd);
	close_fd(&file->claim_fd);

	OWNED(ember_error_destroy)
	struct ember_error *moved_error = moved ? publish_at(file, moved, contents) : NULL;
	bool is_saved = moved && !moved_error;
	OWNED(ember_error_destroy) struct ember_error *error = NULL;
	struct stat status;
	if (!contents->is_recording && lstat(wanted, &status) == 0)
		error = error_new(EEXIST, "another file has taken the name %s", wanted);
	else
		error = publish_at(file, wanted, contents);

	if (!error)
		file->is_elsewhere = was_elsewhere;
	else if (!is_saved && !publish_nearby(file, wanted, contents))
		return error_wrap(
			TAKE(error),
			"the output was moved or removed, and no other place will take it");
	return NULL;
}
