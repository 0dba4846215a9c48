#include "recording/folder.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "recording/merge.h"

#define TIME_FORMAT "%Y%m%dT%H%M%SZ"

char *interval_file_path(const char *folder, struct interval_file file)
{
	char start[32];
	strftime(start, sizeof(start), TIME_FORMAT,
		 gmtime_r(&(time_t){ file.start_unix_ns / SECOND }, &(struct tm){ 0 }));
	return string_format("%s/%s-%06" PRIu64 ".ember", folder, start, file.number);
}

static bool parse_name(const char *name, struct interval_file *ret)
{
	struct tm start = { 0 };
	const char *rest = strptime(name, TIME_FORMAT "-", &start);
	if (!rest || start.tm_year > 300 || start.tm_year < 70)
		return false;
	*ret = (struct interval_file){ strtoull(rest, NULL, 10) % ROW_NUMBER_LIMIT,
				       timegm(&start) * SECOND, 0 };
	OWNED(free) char *again = interval_file_path("", *ret);
	return strcmp(again + 1, name) == 0;
}

static int compare_numbers(const void *left, const void *right)
{
	const struct interval_file *a = left, *b = right;
	return COMPARE(a->number, b->number);
}

struct ember_error *folder_list(const char *folder, struct interval_file_array *ret)
{
	OWNED(closedir) DIR *directory = opendir(folder);
	if (!directory)
		return error_errno("cannot read %s", folder);
	struct interval_file file;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (parse_name(entry->d_name, &file))
			array_push(ret, file);
	array_sort(ret, compare_numbers);
	return NULL;
}

static struct ember_error *nothing_in(const char *folder, struct interval_file_array files)
{
	char ends[2][32];
	if (!files.count)
		return error_new(ENOENT, "%s is a folder, and has none of the agent's recordings",
				 folder);
	for (int i = 0; i < 2; i++) {
		time_t start = (i ? array_last(&files) : files.items[0]).start_unix_ns / SECOND;
		strftime(ends[i], sizeof(ends[i]), "%F %T", localtime_r(&start, &(struct tm){ 0 }));
	}
	return error_new(ENOENT, "%s has nothing from that time; its intervals begin from %s to %s",
			 folder, ends[0], ends[1]);
}

static struct ember_error *merge_folder(const char *folder, struct period period,
					struct reader **ret)
{
	OWNED_ARRAY struct interval_file_array files = { 0 };
	OWNED(merger_destroy) struct merger *merger = NULL;
	TRY(folder_list(folder, &files));
	TRY(merger_create(&merger));
	int64_t until_ns = period.until_ns ?: INT64_MAX;
	for (size_t i = 0; i < files.count; i++) {
		// An interval ends where the next begins, or sooner.
		bool is_over = i + 1 < files.count &&
			       files.items[i + 1].start_unix_ns >= files.items[i].start_unix_ns &&
			       files.items[i + 1].start_unix_ns + SECOND <= period.since_ns;
		if (is_over || files.items[i].start_unix_ns >= until_ns)
			continue;
		OWNED(free) char *path = interval_file_path(folder, files.items[i]);
		OWNED(reader_close) struct reader *reader = NULL;
		OWNED(ember_error_destroy)
		struct ember_error *error = reader_open(path, &reader) ?: reader_check(reader);
		if (error && ember_error_code(error) == EACCES)
			return TAKE(error);
		if (error) {
			merger_note_unreadable(merger, ember_error_message(error));
			continue;
		}
		int64_t start =
			clamp(reader_info_number(reader, "start_unix_ns"), 0, INT64_MAX / 2);
		if (start < until_ns &&
		    start + clamp(reader_info_number(reader, "duration_ns"), 0, ROW_NUMBER_LIMIT) >
			    period.since_ns)
			TRY(merger_add(merger, reader));
	}
	return merger_count(merger) ? merger_finish(merger, folder, ret)
				    : nothing_in(folder, files);
}

struct ember_error *recording_open(const char *path, struct period period, struct reader **ret)
{
	struct stat status;
	if (period.until_ns && period.until_ns <= period.since_ns)
		return error_new(
			ERANGE,
			"--until must be later than --since; a time of day alone is the latest that has passed");
	if (stat(path, &status) < 0)
		return reader_open(path, ret);
	if (S_ISDIR(status.st_mode))
		return merge_folder(path, period, ret);
	if (period.since_ns || period.until_ns)
		return error_new(
			EINVAL,
			"--since and --until are for the agent's folder; within a recording, use --from and --to");
	return reader_open(path, ret);
}
