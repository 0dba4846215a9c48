#include "agent/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "agent/state_file.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "recording/output_rescue.h"
#include "recording/pack.h"

// The latest intervals stay as recordings, for those who want to copy or symbolize one.
#define UNPACKED_COUNT 12
// A pack is removed whole, so it may have only a small part of what the limits allow.
#define PACKS_IN_AGE_LIMIT 16
#define PACKS_IN_SIZE_LIMIT 4
// Packing takes about half as much memory as the recordings take on the disk, or for one large
// recording, several times as much.
#define PACKS_IN_MEMORY 4
#define PACK_INPUT_LIMIT (PACK_SIZE_LIMIT / 8)

struct archive {
	const struct agent_options *options;
	const struct user *user;
	int state_fd; // holds the lock; see folder.h
	pthread_mutex_t lock; // for the rest
	struct interval_file_array files;
	uint64_t last_number, size;
	uint64_t first_number, removed; // of this run
	int64_t due_unix_ns;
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

static void write_state(const struct archive *archive)
{
	uint64_t numbers[] = { archive->last_number,
			       (uint64_t)(archive->due_unix_ns / MILLISECOND) };
	state_file_write(archive->state_fd, numbers, COUNT_OF(numbers));
}

static void remove_file(const char *folder, struct interval_file file)
{
	OWNED(free) char *path = interval_file_path(folder, file);
	unlink(path);
}

// How many files have only intervals before `number`. The lock must be held.
static size_t count_before(const struct archive *archive, uint64_t number)
{
	size_t count = array_count_up_to(archive->files, number, number);
	return count - (count && interval_file_end(archive->files.items[count - 1]) > number);
}

static struct ember_error *check_pack(const char *folder, struct interval_file file)
{
	OWNED(free) char *path = interval_file_path(folder, file);
	OWNED(interval_destroy) struct interval *interval = interval_create();
	OWNED(pack_close) struct pack *pack = NULL;
	return pack_open(path, file.packed, interval, &pack);
}

// An agent that was killed may have written a pack, and not yet removed its recordings. Should that
// pack be damaged, it is the one to go.
static struct ember_error *list_files(struct archive *archive)
{
	const char *folder = archive->options->folder;
	OWNED_ARRAY struct interval_file_array packed = { 0 };
	TRY(folder_list(folder, &archive->files, &packed));
	if (!packed.count)
		return NULL;
	array_each(pack, archive->files) {
		size_t first = pack->number ? array_count_up_to(packed, number, pack->number - 1)
					    : 0,
		       end = array_count_up_to(packed, number, interval_file_end(*pack) - 1);
		if (!pack->packed || first == end)
			continue;
		OWNED(ember_error_destroy) struct ember_error *error = check_pack(folder, *pack);
		if (error && ember_error_code(error) == EBADMSG && end - first == pack->packed)
			remove_file(folder, *pack);
		for (size_t i = first; i < end && !error; i++)
			remove_file(folder, packed.items[i]);
	}
	array_clear(&archive->files);
	return folder_list(folder, &archive->files, NULL);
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
	// Where this fails, readers only lack the news of the open interval.
	fcntl(fd, F_OFD_SETLK, &AGENT_STATE_LOCK);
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
	TRY(list_files(archive));
	array_each(file, archive->files) {
		measure(archive, file);
		if (interval_file_end(*file) > archive->last_number)
			archive->last_number = interval_file_end(*file) - 1;
	}
	write_state(archive);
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
		else if (interval_file_end(*file) > archive->first_number)
			missing += interval_file_end(*file) - (file->number > archive->first_number
								       ? file->number
								       : archive->first_number);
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

static int64_t pack_span_ns(const struct agent_options *options)
{
	return clamp(options->age_limit_ns / PACKS_IN_AGE_LIMIT, 0, PACK_SPAN_LIMIT);
}

// No interval of the file begins after this. It must not be the last file.
static int64_t last_start_ns(const struct archive *archive, const struct interval_file *file)
{
	return SECOND + (file->packed ? clamp(file[1].start_unix_ns, file->start_unix_ns,
					      file->start_unix_ns + pack_span_ns(archive->options))
				      : file->start_unix_ns);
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
		last_start_ns(archive, &archive->files.items[count]) < oldest_ns);
	     count++) {
		remove_file(options->folder, archive->files.items[count]);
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
	write_state(archive);
	// Listed even if the file has already been removed, so that forget_missing() counts it.
	if (is_written) {
		measure(archive, &file);
		array_push(&archive->files, file);
	}
	ember_error_destroy(remove_oldest(archive));
}

void archive_announce(struct archive *archive, int64_t due_unix_ns)
{
	LOCKED(&archive->lock);
	archive->due_unix_ns = due_unix_ns;
	write_state(archive);
}

struct interval_file archive_find(struct archive *archive, uint64_t number)
{
	LOCKED(&archive->lock);
	size_t before = count_before(archive, number);
	return before < archive->files.count
		       ? archive->files.items[before]
		       : (struct interval_file){ .number = archive->last_number + 1 };
}

// How many files, from the first of these, can be in one pack.
static size_t count_packable(const struct agent_options *options, const struct interval_file *files,
			     size_t most)
{
	uint64_t room = options->memory / PACKS_IN_MEMORY;
	room = room < options->size_limit / PACKS_IN_SIZE_LIMIT
		       ? room
		       : options->size_limit / PACKS_IN_SIZE_LIMIT;
	room = room < PACK_INPUT_LIMIT ? room : PACK_INPUT_LIMIT;
	size_t count = 0;
	for (; count < most && count < PACK_COUNT_LIMIT; room -= files[count++].size) {
		int64_t later_ns = files[count].start_unix_ns - files->start_unix_ns;
		if (files[count].packed || files[count].number != files->number + count ||
		    files[count].size > room || later_ns < 0 || later_ns >= pack_span_ns(options))
			break;
	}
	return count;
}

struct interval_file_array archive_choose_pack(struct archive *archive, uint64_t number)
{
	LOCKED(&archive->lock);
	struct interval_file_array chosen = { 0 };
	for (size_t i = count_before(archive, number); i + UNPACKED_COUNT < archive->files.count;
	     i++) {
		size_t most = archive->files.count - UNPACKED_COUNT - i,
		       count = count_packable(archive->options, &archive->files.items[i], most);
		if (!count)
			continue;
		// Unless something has ended it, it waits to grow.
		if (count < most || count == PACK_COUNT_LIMIT)
			memcpy(array_extend(&chosen, count), &archive->files.items[i],
			       count * sizeof(*chosen.items));
		break;
	}
	return chosen;
}

// Returns the files that the pack takes the place of. The limits may have removed some meanwhile.
static struct interval_file_array put_in_place(struct archive *archive, struct interval_file pack)
{
	LOCKED(&archive->lock);
	struct interval_file_array replaced = { 0 };
	size_t first = count_before(archive, pack.number);
	for (size_t i = first; i < count_before(archive, interval_file_end(pack)); i++)
		array_push(&replaced, archive->files.items[i]);
	if (!replaced.count || !measure(archive, &pack)) {
		array_free(&replaced);
		return replaced;
	}
	array_each(file, replaced)
		archive->size -= file->size;
	array_remove_range(&archive->files, first, replaced.count);
	array_insert(&archive->files, first, pack);
	return replaced;
}

struct ember_error *archive_add_pack(struct archive *archive, struct interval_file pack)
{
	const char *folder = archive->options->folder;
	WITH_RIGHTS_OF(archive->user);
	// The pack's name must reach the disk before the recordings leave it.
	CLEANUP(close_fd) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 || (fsync(fd) < 0 && errno != EINVAL)) {
		struct ember_error *error = error_errno("cannot write %s", folder);
		remove_file(folder, pack);
		return error;
	}
	OWNED_ARRAY struct interval_file_array replaced = put_in_place(archive, pack);
	array_each(file, replaced)
		remove_file(folder, *file);
	if (!replaced.count)
		remove_file(folder, pack);
	return NULL;
}

uint64_t archive_size(struct archive *archive)
{
	LOCKED(&archive->lock);
	return archive->size;
}
