// A recording's file accesses in memory, in a form that is cheap to go through: paths and files
// are numbers.
#pragma once

#include "analysis/process_tree.h"
#include "model/file_access.h"

struct logged_access {
	int64_t time_ns;
	uint32_t process;
	uint32_t path, from_path; // positions in `paths`; the second may be 0, for none
	uint32_t inode : 27; // a number for its identity; 0 unless the file was open
	uint32_t kind : 4; // enum access_kind
	uint32_t was_empty : 1;
};

struct access_log {
	// In the order in which they happened. Failed lookups are left out, except those of
	// processes with several children.
	ARRAY(struct logged_access) all;
	struct text_array paths; // item 0 is empty
	size_t inode_count; // one more than the highest
	struct text_pool *texts;
};

struct ember_error *access_log_load(struct reader *reader, const struct process_tree *tree,
				    struct access_log *ret);
void access_log_deinit(struct access_log *log);
