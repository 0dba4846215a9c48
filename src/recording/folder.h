// The folder in which the agent keeps its intervals: the names of its files, and what it tells
// readers of the interval that is still open.
//
// A recent interval is a recording of its own, and older ones are in packs (pack.h). A file is
// named for its start, in UTC, and for the numbers of its intervals:
//
//   20261225T030000Z-000001-000060.pack
//   20261225T031000Z-000061.ember
#pragma once

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"

// The intervals of a pack all begin within this time of the one in its name.
#define PACK_SPAN_LIMIT (3600 * SECOND)
#define PACK_COUNT_LIMIT 60

struct interval_file {
	uint64_t number; // of its first interval
	int64_t start_unix_ns; // in whole seconds
	uint64_t packed; // how many intervals it has if it is a pack, or else 0
	uint64_t size; // on the disk; set only by those who need it
};
DEFINE_ARRAY(interval_file_array, struct interval_file);

// The number after that of its last interval.
static inline uint64_t interval_file_end(struct interval_file file)
{
	return file.number + (file.packed ?: 1);
}

// The caller frees the path.
char *interval_file_path(const char *folder, struct interval_file file);

// Returns false if the name is not that of such a file.
bool interval_file_parse(const char *name, struct interval_file *ret);

// Gives the files in order of number. A recording is removed only once it is in a pack, so for a
// moment, or after a crash, there are both. Such recordings go to `ret_packed`, which may be NULL.
struct ember_error *folder_list(const char *folder, struct interval_file_array *ret,
				struct interval_file_array *ret_packed);

// The file agent.state has two numbers: that of the last interval, and when the next will be
// written, in milliseconds since 1970. A running agent has this lock on it, which unlike flock()'s
// can be tested without being taken.
#define AGENT_STATE_LOCK ((struct flock){ .l_type = F_WRLCK, .l_whence = SEEK_SET })

// When the interval that is still open will be written, or 0 if no agent is running.
int64_t folder_next_write_ns(const char *folder);
