// The output of a command that prints as things happen, to a reader that may stall or go away.
#pragma once

#include "base/error.h"

struct live_log {
	const char *path; // NULL for standard output
	FILE *file, *out; // the latter writes to the former
};

// Do this last, so that a start that fails leaves an earlier log alone.
struct ember_error *live_log_open(struct live_log *log, const char *user_name);
void live_log_close(struct live_log *log);

// Call this between lines, so that the command's own output falls between them too.
void live_log_end_line(struct live_log *log);

// Sets `*is_closed` if the reader has gone, which is noticed even when there is nothing to write.
struct ember_error *live_log_flush(struct live_log *log, bool *is_closed);
