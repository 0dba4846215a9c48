#include "recording/folder_reader.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "recording/interval_cut.h"
#include "recording/merge.h"
#include "recording/pack.h"

struct reading {
	const char *folder;
	struct period period;
	uint64_t first, end; // the numbers of the intervals that are wanted
	struct interval_file_array files;
	struct interval *interval;
	struct merger *merger;
	size_t cut_count;
	int64_t end_unix_ns; // of the last interval that was looked at
	struct ember_error *damage; // the last
};

static char *clock_time_text(int64_t unix_ns)
{
	char text[64];
	strftime(text, sizeof(text), "%F %T",
		 localtime_r(&(time_t){ unix_ns / SECOND }, &(struct tm){ 0 }));
	return string_copy(text);
}

static struct ember_error *reading_begin(struct reading *reading)
{
	reading->period.until_ns = reading->period.until_ns ?: INT64_MAX;
	reading->interval = interval_create();
	return merger_create(&reading->merger);
}

static void reading_deinit(struct reading *reading)
{
	array_free(&reading->files);
	interval_destroy(reading->interval);
	merger_destroy(reading->merger);
	ember_error_destroy(reading->damage);
}

static void add_interval(struct reading *reading, uint64_t number)
{
	int64_t start = interval_start_ns(reading->interval),
		duration = interval_duration_ns(reading->interval);
	struct period period = reading->period;
	reading->end_unix_ns = start + duration;
	if (number < reading->first || number >= reading->end || start >= period.until_ns ||
	    start + duration <= period.since_ns)
		return;
	int64_t from = clamp(period.since_ns, start, start + duration) - start,
		to = clamp(period.until_ns, start, start + duration) - start;
	if (to - from < duration) {
		interval_cut(reading->interval, from, to);
		reading->cut_count++;
	}
	merger_add(reading->merger, reading->interval);
}

// Moves `*number` past each interval that could be read.
static struct ember_error *add_file(struct reading *reading, const char *path,
				    struct interval_file file, uint64_t *number)
{
	OWNED(pack_close) struct pack *pack = NULL;
	text_pool_destroy(TAKE(reading->interval->texts));
	if (file.packed)
		TRY(pack_open(path, file.packed, reading->interval, &pack));
	for (; *number < interval_file_end(file); ++*number) {
		TRY(pack ? pack_read(pack) : interval_load(reading->interval, path));
		add_interval(reading, *number);
	}
	return NULL;
}

// Judges by the names alone.
static bool may_be_wanted(const struct reading *reading, const struct interval_file *file)
{
	// A file ends where the next begins, or sooner.
	bool is_over = file != &array_last(&reading->files) &&
		       file[1].start_unix_ns >= file->start_unix_ns &&
		       file[1].start_unix_ns + SECOND <= reading->period.since_ns;
	return !is_over && file->start_unix_ns < reading->period.until_ns &&
	       interval_file_end(*file) > reading->first && file->number < reading->end;
}

// Stops at a file that has gone since it was listed, and says so.
static struct ember_error *add_listed(struct reading *reading, bool *ret_is_stale)
{
	*ret_is_stale = false;
	array_each(file, reading->files) {
		if (!may_be_wanted(reading, file))
			continue;
		uint64_t number = file->number;
		OWNED(free) char *path = interval_file_path(reading->folder, *file);
		OWNED(ember_error_destroy)
		struct ember_error *error = add_file(reading, path, *file, &number);
		if (!error)
			continue;
		if (lstat(path, &(struct stat){ 0 }) < 0 && errno == ENOENT) {
			reading->first = number > reading->first ? number : reading->first;
			*ret_is_stale = true;
			break;
		}
		if (ember_error_code(error) == EACCES)
			return TAKE(error);
		merger_note_unreadable(reading->merger, interval_file_end(*file) - number,
				       ember_error_message(error));
		SWAP(reading->damage, error);
	}
	return NULL;
}

// A file that has gone was packed, or was too old to keep. A new list tells which.
static struct ember_error *add_folder(struct reading *reading)
{
	for (bool is_stale = true; is_stale;) {
		array_clear(&reading->files);
		TRY(folder_list(reading->folder, &reading->files, NULL));
		TRY(add_listed(reading, &is_stale));
	}
	return NULL;
}

// Returns NULL unless the period reaches into the interval that an agent has yet to write.
static char *describe_open_interval(const struct reading *reading)
{
	int64_t due_ns = folder_next_write_ns(reading->folder), now_ns = clock_ns(CLOCK_REALTIME);
	if (!due_ns || reading->period.since_ns > now_ns ||
	    (reading->files.count &&
	     (reading->period.until_ns <= reading->end_unix_ns ||
	      reading->period.until_ns <= array_last(&reading->files).start_unix_ns)))
		return NULL;
	int64_t seconds = clamp((due_ns - now_ns) / SECOND + 1, 1, INT64_MAX);
	OWNED(free) char *when = clock_time_text(clamp(due_ns, now_ns, INT64_MAX) + SECOND);
	return string_format(
		"the agent's latest interval is still open, and can be read in %" PRId64
		" s, at %s",
		seconds, strchr(when, ' ') + 1);
}

static struct ember_error *nothing_in(struct reading *reading, const char *name, const char *open)
{
	if (reading->damage)
		return TAKE(reading->damage);
	if (open)
		return error_new(ENOENT, "%s has nothing from that time yet: %s", name, open);
	if (!reading->files.count)
		return error_new(ENOENT, "%s is a folder, and has none of the agent's recordings",
				 name);
	OWNED(free) char *first = clock_time_text(reading->files.items[0].start_unix_ns);
	OWNED(free) char *last = clock_time_text(array_last(&reading->files).start_unix_ns);
	return error_new(
		ENOENT,
		"%s has nothing from that time; its first file begins at %s, and its last at %s",
		name, first, last);
}

static struct ember_error *finish(struct reading *reading, const char *name, const char *open,
				  struct reader **ret)
{
	if (!merger_count(reading->merger))
		return nothing_in(reading, name, open);
	if (reading->cut_count)
		merger_note(reading->merger, "cut_intervals", INTEGER(reading->cut_count));
	if (open)
		merger_note(reading->merger, "open_interval", TEXT(open));
	return merger_finish(reading->merger, name, ret);
}

static struct ember_error *open_folder(const char *folder, struct period period,
				       struct reader **ret)
{
	CLEANUP(reading_deinit)
	struct reading reading = { .folder = folder, .period = period, .end = UINT64_MAX };
	TRY(reading_begin(&reading));
	TRY(add_folder(&reading));
	OWNED(free) char *open = describe_open_interval(&reading);
	return finish(&reading, folder, open, ret);
}

static struct ember_error *open_pack(const char *path, struct interval_file file,
				     struct period period, struct reader **ret)
{
	CLEANUP(reading_deinit) struct reading reading = { .period = period, .end = UINT64_MAX };
	TRY(reading_begin(&reading));
	array_push(&reading.files, file);
	TRY(add_file(&reading, path, file, &(uint64_t){ file.number }));
	return finish(&reading, path, NULL, ret);
}

struct ember_error *recording_open(const char *path, struct period period, struct reader **ret)
{
	struct stat status;
	struct interval_file file;
	if (period.until_ns && period.until_ns <= period.since_ns)
		return error_new(
			ERANGE,
			"--until must be later than --since; a time of day alone is the latest that has passed");
	if (stat(path, &status) < 0)
		return reader_open(path, ret);
	if (S_ISDIR(status.st_mode))
		return open_folder(path, period, ret);
	if (interval_file_parse(basename(path), &file) && file.packed)
		return open_pack(path, file, period, ret);
	if (period.since_ns || period.until_ns)
		return error_new(
			EINVAL,
			"--since and --until are for the agent's folder; within a recording, use --from and --to");
	return reader_open(path, ret);
}

struct ember_error *folder_open_numbers(const char *folder, uint64_t first, uint64_t end,
					struct reader **ret)
{
	CLEANUP(reading_deinit)
	struct reading reading = { .folder = folder, .first = first, .end = end };
	TRY(reading_begin(&reading));
	TRY(add_folder(&reading));
	if (merger_count(reading.merger) != end - first)
		return error_new(ENOSPC, "some of that time could not be kept");
	return merger_finish(reading.merger, folder, ret);
}

struct ember_error *folder_open_interval(const char *folder, struct interval_file file,
					 uint64_t number, struct reader **ret)
{
	OWNED(free) char *path = interval_file_path(folder, file);
	if (!file.packed)
		return reader_open(path, ret);
	OWNED(interval_destroy) struct interval *interval = interval_create();
	OWNED(pack_close) struct pack *pack = NULL;
	TRY(pack_open(path, file.packed, interval, &pack));
	for (uint64_t next = file.number; next <= number; next++)
		TRY(pack_read(pack));
	return interval_open(interval, path, ret);
}

char *recording_describe_period(const struct reader *reader)
{
	if (!reader_info_number(reader, "intervals"))
		return NULL;
	int64_t start_ns = clamp(reader_info_number(reader, "start_unix_ns"), 0, INT64_MAX / 2),
		duration_ns = clamp(reader_info_number(reader, "duration_ns"), 0, ROW_NUMBER_LIMIT),
		end_ns = start_ns + duration_ns;
	OWNED(free) char *start = clock_time_text(start_ns);
	OWNED(free) char *end = clock_time_text(end_ns);
	size_t date_length = strcspn(start, " ") + 1,
	       end_at = strncmp(start, end, date_length) == 0 ? date_length : 0;
	if (duration_ns < 60 * SECOND && (start_ns % SECOND || end_ns % SECOND)) {
		string_append(&start, ".%03" PRId64, start_ns % SECOND / MILLISECOND);
		string_append(&end, ".%03" PRId64, end_ns % SECOND / MILLISECOND);
	}
	char zone[32] = "";
	strftime(zone, sizeof(zone), "%Z",
		 localtime_r(&(time_t){ end_ns / SECOND }, &(struct tm){ 0 }));
	const char *open = reader_info(reader, "open_interval");
	return string_format("From %s to %s %s%s%s.%s", start, end + end_at, zone, open ? "; " : "",
			     open ?: "",
			     reader_info_number(reader, "cut_intervals")
				     ? " Events and losses are counted by whole intervals."
				     : "");
}
