// The thread that copies a job's files into the spool while the job is using them.
//
// The kernel wakes it when a program first runs, or a stack first leads into a library. It opens
// the file, reads up to a megabyte into a buffer, and closes it again; only then does it store what
// it read, and come back for more. It asks for real-time priority, so that it starts before a short
// program has ended, and is not put to sleep with the file open. The system's own files are left
// where they are, to be read in place.
#pragma once

#include "capture/files/job_file.h"
#include "capture/loader/programs.h"
#include "model/counters.h"
#include "object/object.h"

struct fetcher;

// Without `wants_lines`, no DWARF is copied ahead of need.
struct ember_error *fetcher_create(struct programs *programs, bool wants_lines,
				   struct fetcher **ret);

// Whether the kernel would grant the thread real-time priority.
bool fetcher_may_be_real_time(void);

// Objects are read after their capture has gone, so each of them holds the fetcher.
struct fetcher *fetcher_hold(struct fetcher *fetcher);
void fetcher_release(struct fetcher *fetcher);

// Stops using `programs`. If the job has ended, files may from then on be opened on any mount.
void fetcher_disconnect(struct fetcher *fetcher, bool has_job_ended);
bool fetcher_has_job_ended(const struct fetcher *fetcher);

const struct file_finder *fetcher_finder(const struct fetcher *fetcher);

// Both return a descriptor of a copy that has `part`. The copy is of `file`, or if `related_path`
// is given, of the file at that path under the root of `file`'s process.
//
// fetcher_open_copy() returns -1 if there is no such copy yet. fetcher_fetch() waits for one to be
// made, or returns -1 with errno set. If the job no longer uses the file, errno is ESRCH, or
// ENODATA if the file had been opened before.
int fetcher_open_copy(struct fetcher *fetcher, const struct job_file *file,
		      const char *related_path, enum object_part part);
int fetcher_fetch(struct fetcher *fetcher, const struct job_file *file, const char *related_path,
		  enum object_part part);

// Counts a file that was needed when it could no longer be read: for a stack, or only for names.
void fetcher_count_miss(struct fetcher *fetcher, bool is_for_names);
void fetcher_read_counters(const struct fetcher *fetcher, struct cpu_counters *counters);
