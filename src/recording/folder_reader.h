// Opens a period of the agent's folder as one recording. The agent may be packing and removing
// files meanwhile.
#pragma once

#include "recording/folder.h"
#include "recording/reader.h"

// Times since 1970; 0 for no limit.
struct period {
	int64_t since_ns, until_ns;
};

// Opens a recording. If `path` is the agent's folder, or one of its packs, merges the intervals,
// cut to the period, and opens the result. Its `info` view then also has these:
//
//   intervals      how many were merged
//   cut_intervals  how many of those were cut, if any
//   open_interval  a sentence, if the period reaches into an interval that is not yet written
struct ember_error *recording_open(const char *path, struct period period, struct reader **ret);

// Merges the intervals from `first` up to but not including `end`, which must all be there.
struct ember_error *folder_open_numbers(const char *folder, uint64_t first, uint64_t end,
					struct reader **ret);

// Opens one interval of a file, whose rows are the same whether or not it has been packed.
struct ember_error *folder_open_interval(const char *folder, struct interval_file file,
					 uint64_t number, struct reader **ret);

// For a folder, a sentence that gives the clock times which were read. Otherwise NULL. The caller
// frees it.
char *recording_describe_period(const struct reader *reader);
