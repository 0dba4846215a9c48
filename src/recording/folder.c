#include "recording/folder.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/memory.h"
#include "recording/reader.h"

#define TIME_FORMAT "%Y%m%dT%H%M%SZ"

char *interval_file_path(const char *folder, struct interval_file file)
{
	char start[32];
	strftime(start, sizeof(start), TIME_FORMAT,
		 gmtime_r(&(time_t){ file.start_unix_ns / SECOND }, &(struct tm){ 0 }));
	return file.packed ? string_format("%s/%s-%06" PRIu64 "-%06" PRIu64 ".pack", folder, start,
					   file.number, interval_file_end(file) - 1)
			   : string_format("%s/%s-%06" PRIu64 ".ember", folder, start, file.number);
}

bool interval_file_parse(const char *name, struct interval_file *ret)
{
	struct tm start = { 0 };
	char *rest = strptime(name, TIME_FORMAT "-", &start);
	if (!rest || start.tm_year > 300 || start.tm_year < 70)
		return false;
	*ret = (struct interval_file){ .number = strtoull(rest, &rest, 10) % ROW_NUMBER_LIMIT,
				       .start_unix_ns = timegm(&start) * SECOND };
	if (*rest == '-')
		ret->packed = (strtoull(rest + 1, NULL, 10) - ret->number) % PACK_COUNT_LIMIT + 1;
	OWNED(free) char *again = interval_file_path("", *ret);
	return strcmp(again + 1, name) == 0;
}

// A pack comes before the recordings that it has.
static int compare_files(const void *left, const void *right)
{
	const struct interval_file *a = left, *b = right;
	return COMPARE(a->number, b->number) ?: COMPARE(b->packed, a->packed) ?: COMPARE(a->start_unix_ns, b->start_unix_ns);
}

static bool is_within(struct interval_file file, struct interval_file pack)
{
	return pack.packed && interval_file_end(file) <= interval_file_end(pack) &&
	       file.start_unix_ns >= pack.start_unix_ns &&
	       file.start_unix_ns < pack.start_unix_ns + PACK_SPAN_LIMIT;
}

struct ember_error *folder_list(const char *folder, struct interval_file_array *ret,
				struct interval_file_array *ret_packed)
{
	OWNED(closedir) DIR *directory = opendir(folder);
	if (!directory)
		return error_errno("cannot read %s", folder);
	// One pass could miss both a new pack and the recordings that it replaced. But then the
	// pack is there for the second.
	OWNED_ARRAY struct interval_file_array found = { 0 };
	for (int pass = 0; pass < 2; pass++, rewinddir(directory)) {
		struct interval_file file;
		for (const struct dirent *entry; (entry = readdir(directory));)
			if (interval_file_parse(entry->d_name, &file))
				array_push(&found, file);
	}
	array_sort(&found, compare_files);

	struct interval_file pack = { 0 };
	array_each(file, found) {
		if (file > found.items && compare_files(file - 1, file) == 0)
			continue;
		if (!is_within(*file, pack)) {
			array_push(ret, *file);
			pack = file->packed ? *file : pack;
		} else if (ret_packed) {
			array_push(ret_packed, *file);
		}
	}
	return NULL;
}

int64_t folder_next_write_ns(const char *folder)
{
	char text[64] = "", *rest;
	struct flock lock = AGENT_STATE_LOCK;
	OWNED(free) char *path = string_format("%s/agent.state", folder);
	CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK ||
	    pread(fd, text, sizeof(text) - 1, 0) < 0)
		return 0;
	strtoull(text, &rest, 10);
	return clamp(strtoll(rest, NULL, 10), 0, INT64_MAX / 2 / MILLISECOND) * MILLISECOND;
}
