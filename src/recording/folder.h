// The folder in which the agent keeps a recording of each interval: the names of its files, and
// opening a period of them as one merged recording.
#pragma once

#include "base/array.h"
#include "recording/reader.h"

// A file is named for the start of its interval, in UTC, and for its number.
struct interval_file {
	uint64_t number;
	int64_t start_unix_ns; // in whole seconds
	uint64_t size; // on the disk; set only by those who need it
};
DEFINE_ARRAY(interval_file_array, struct interval_file);

// The caller frees the path.
char *interval_file_path(const char *folder, struct interval_file file);

// Gives them in order of number.
struct ember_error *folder_list(const char *folder, struct interval_file_array *ret);

// Times since 1970; 0 for no limit.
struct period {
	int64_t since_ns, until_ns;
};

// Opens a recording. If `path` is the agent's folder, merges the intervals that overlap the period,
// and opens the result.
struct ember_error *recording_open(const char *path, struct period period, struct reader **ret);
