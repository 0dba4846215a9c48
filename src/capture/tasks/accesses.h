// Turns the kernel's record of what a task did to a file into the model's `struct file_access`.
#pragma once

#include "model/events.h"

// Calls the sink once, or for a file that was opened to be both read and written, twice. Returns
// how many times that was.
unsigned accesses_deliver(const struct access_record *record, const struct thread *thread,
			  const struct capture_sink *sink);

// Joins a path that a system call was given to the real path of the directory that it is relative
// to. Only a ".." that steps out of that directory is removed, since one after a symbolic link
// leads somewhere else. The caller frees the text.
char *access_path_join(const char *directory, const char *given);
