// The output of a command that prints as things happen, to a reader that may stall or go away.
#pragma once

#include "base/user.h"
#include "session.h"

struct live_log {
	const char *path; // NULL for standard output
	char *whole_path; // if it is a regular file
	struct user *user; // whose rights it is written with, or NULL
	FILE *file, *out; // `out` is an interruptible stream onto `file`
};

// Do this last, so that a start that fails leaves an earlier log alone.
struct ember_error *live_log_open(struct live_log *log, struct scope *scope);

// After the last flush: if the log was moved, says where to, and if it was removed, writes it
// again.
struct ember_error *live_log_rescue(struct live_log *log);
void live_log_close(struct live_log *log);

// Call this between lines, so that the command's own output falls between them too.
void live_log_end_line(struct live_log *log);

// Sets `*is_closed` if the reader has gone, which is noticed even when there is nothing to write.
struct ember_error *live_log_flush(struct live_log *log, bool *is_closed);
