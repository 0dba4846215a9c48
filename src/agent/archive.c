#include "agent/archive.h"

#include <errno.h>
#include <fnmatch.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "agent/state_file.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "recording/output_rescue.h"

struct archive {
	const struct agent_options *options;
	const struct user *user;
	int state_fd; // holds the lock, and the last number
	pthread_mutex_t lock; // for the rest
	struct interval_file_array files;
	uint64_t last_number, size;
	uint64_t first_number, removed; // of this run
};

DEFINE_OWNED(struct archive *, archive_close)

static bool measure(struct archive *archive, struct interval_file *file)
{
	struct stat status;
	OWNED(free) char *path = interval_file_path(archive->options->folder, *file);
	if (lstat(path, &status) < 0)
		return false;
	file->size = (uint64_t)status.st_blocks * 512;
	archive->size += file->size;
	return true;
}

// An agent that was killed may have left a file half written.
static void remove_unfinished(const char *folder)
{
	OWNED(closedir) DIR *directory = opendir(folder);
	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		if (fnmatch(".ember-??????", entry->d_name, 0) == 0)
			unlinkat(dirfd(directory), entry->d_name, 0);
}

static struct ember_error *take_folder(const char *folder, int *ret_fd)
{
	CLEANUP(close_fd) int fd = -1;
	if (mkdir(folder, 0700) < 0 && errno != EEXIST)
		return error_errno("cannot make %s", folder);
	TRY(state_file_open(folder, "agent", &fd));
	if (flock(fd, LOCK_EX | LOCK_NB) < 0)
		return error_new(EBUSY,
				 "another agent is using %s; choose another folder with --dir",
				 folder);
	close_fd(ret_fd);
	*ret_fd = take_fd(&fd);
	return NULL;
}

struct ember_error *archive_open(const struct agent_options *options, const struct user *user,
				 struct archive **ret)
{
	const char *folder = options->folder;
	OWNED(archive_close) struct archive *archive = NEW(struct archive);
	*archive = (struct archive){
		.options = options, .user = user, .state_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER
	};
	WITH_RIGHTS_OF(user);
	TRY(take_folder(folder, &archive->state_fd));
	state_file_read(archive->state_fd, &archive->last_number, 1);

	remove_unfinished(folder);
	TRY(folder_list(folder, &archive->files));
	array_each(file, archive->files) {
		measure(archive, file);
		archive->last_number =
			file->number > archive->last_number ? file->number : archive->last_number;
	}
	state_file_write(archive->state_fd, &archive->last_number, 1);
	archive->first_number = archive->last_number + 1;
	*ret = TAKE(archive);
	return NULL;
}

void archive_close(struct archive *archive)
{
	if (!archive)
		return;
	close_fd(&archive->state_fd);
	array_free(&archive->files);
	free(archive);
}

uint64_t archive_last_number(struct archive *archive)
{
	LOCKED(&archive->lock);
	return archive->last_number;
}

static void make_parents(const char *folder)
{
	OWNED(free) char *path = string_copy(folder);
	char *parent = dirname(path);
	for (char *slash = parent; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(parent, 0777);
	}
	mkdir(parent, 0777);
}

// Returns how many of this run's intervals are no longer in the folder.
static uint64_t forget_missing(struct archive *archive)
{
	OWNED_ARRAY struct interval_file_array known = TAKE(archive->files);
	uint64_t missing = 0;
	archive->size = 0;
	array_each(file, known) {
		if (measure(archive, file))
			array_push(&archive->files, *file);
		else
			missing += file->number >= archive->first_number;
	}
	return missing;
}

struct ember_error *archive_keep_folder(struct archive *archive)
{
	const char *folder = archive->options->folder;
	OWNED(free) char *state = string_format("%s/agent.state", folder);
	LOCKED(&archive->lock);
	WITH_RIGHTS_OF(archive->user);
	if (output_path_leads_to(state, archive->state_fd))
		return NULL;

	OWNED(free) char *moved = output_current_path(archive->state_fd);
	make_parents(folder);
	TRY(take_folder(folder, &archive->state_fd));
	uint64_t missing = forget_missing(archive);
	archive->removed += moved ? 0 : missing;
	if (moved)
		archive->options->say("%s was moved to %s; later intervals go to a new %s", folder,
				      dirname(moved), folder);
	else
		archive->options->say("%s was removed or emptied; later intervals go there again",
				      folder);
	return NULL;
}

uint64_t archive_removed(struct archive *archive)
{
	LOCKED(&archive->lock);
	return archive->removed;
}

// The latest stays, so that it can be delivered.
static struct ember_error *remove_oldest(struct archive *archive)
{
	const struct agent_options *options = archive->options;
	int64_t oldest_ns = clock_ns(CLOCK_REALTIME) - options->age_limit_ns - options->interval_ns;
	size_t count = 0;
	WITH_RIGHTS_OF(archive->user);
	for (; count + 1 < archive->files.count &&
	       (archive->size > options->size_limit ||
		archive->files.items[count].start_unix_ns + SECOND < oldest_ns);
	     count++) {
		OWNED(free)
		char *path = interval_file_path(options->folder, archive->files.items[count]);
		unlink(path);
		archive->size -= archive->files.items[count].size;
	}
	if (count)
		array_remove_range(&archive->files, 0, count);
	return NULL;
}

void archive_add(struct archive *archive, struct interval_file file, bool is_written)
{
	LOCKED(&archive->lock);
	archive->last_number = file.number;
	state_file_write(archive->state_fd, &archive->last_number, 1);
	// Listed even if the file has already been removed, so that forget_missing() counts it.
	if (is_written) {
		measure(archive, &file);
		array_push(&archive->files, file);
	}
	ember_error_destroy(remove_oldest(archive));
}

struct interval_file archive_find(struct archive *archive, uint64_t number)
{
	LOCKED(&archive->lock);
	size_t before = number ? array_count_up_to(archive->files, number, number - 1) : 0;
	return before < archive->files.count
		       ? archive->files.items[before]
		       : (struct interval_file){ .number = archive->last_number + 1 };
}

uint64_t archive_size(struct archive *archive)
{
	LOCKED(&archive->lock);
	return archive->size;
}
