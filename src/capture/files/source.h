// Gives an object its file each time that it is read: in place if that is safe, and otherwise from
// the spool.
#pragma once

#include <sys/stat.h>

#include "capture/files/fetcher.h"

struct file_source {
	struct object_source base;
	struct fetcher *fetcher;
	struct job_file file; // keep its `user` up to date
	// The job had stopped using the file, or the place where its debug file may be, before we
	// could read it. It is tried again when a process next maps it.
	bool is_missed, may_lack_debug_file;
	bool counts_miss; // a miss should be counted; cleared after the first
	struct stat in_place; // when it was last found to be the right file
};

struct file_source *file_source_create(struct fetcher *fetcher, const struct job_file *file);
