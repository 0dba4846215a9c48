// The agent's folder of intervals. The oldest are removed to keep it within its limits of size and
// age. It is also the queue from which every backend is sent its intervals.
//
// Each finished interval gets the next number, even if its file cannot be written. These functions
// may be called from any thread.
#pragma once

#include "agent/options.h"
#include "base/user.h"
#include "recording/folder.h"

struct archive;

// Makes the folder if need be, and keeps other agents out of it. The arguments must outlive it.
struct ember_error *archive_open(const struct agent_options *options, const struct user *user,
				 struct archive **ret);
void archive_close(struct archive *archive);

// Of the latest interval, or 0.
uint64_t archive_last_number(struct archive *archive);

// Call this before writing an interval. If the folder was moved or removed, says so and makes it
// again.
struct ember_error *archive_keep_folder(struct archive *archive);

// How many intervals of this run went with a folder that was removed.
uint64_t archive_removed(struct archive *archive);

// Takes in the next interval, and removes the oldest past the limits.
void archive_add(struct archive *archive, struct interval_file file, bool is_written);

// Tells readers when the interval that is open will be written.
void archive_announce(struct archive *archive, int64_t due_unix_ns);

// The file that has the interval, or else the first one after it. Its number is past the last if
// there is none.
struct interval_file archive_find(struct archive *archive, uint64_t number);

// Gives the oldest recordings, from `number` on, that are ready to become a pack; or none.
struct interval_file_array archive_choose_pack(struct archive *archive, uint64_t number);

// Takes in a pack that has been written, and removes the recordings that it has.
struct ember_error *archive_add_pack(struct archive *archive, struct interval_file pack);

uint64_t archive_size(struct archive *archive);
