// Something that a task did to a file: it opened, ran, renamed, linked or deleted it, or did not
// find it.
#pragma once

#include "bpf/access_records.h"

struct thread;

// Paths are as the task sees them, and begin with "..." if
// they were cut.
struct file_access {
	int64_t time_ns;
	const struct thread *thread;
	enum access_kind kind;
	const char *path;
	const char *from_path; // the old name, or what a link leads to; otherwise NULL
	struct file_state file;
};
