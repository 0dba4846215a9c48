// A recording's file accesses in memory, in a form that is cheap to go through: paths and files
// are numbers.
#pragma once

#include "analysis/process_tree.h"
#include "model/file_access.h"

struct logged_access {
	int64_t time_ns;
	uint32_t process;
	uint32_t path; // a position in `paths`
	union {
		uint32_t from_path; // of a rename or link
		uint32_t version; // of any other: a position in `versions`
	};
	uint32_t inode : 27; // a number for its identity; 0 unless the file was open
	uint32_t kind : 4; // enum access_kind
	uint32_t was_empty : 1;
};

static inline bool access_is_lookup(const struct logged_access *access)
{
	return access->kind == ACCESS_MISSING || access->kind == ACCESS_STAT;
}

static inline bool access_makes_path(const struct logged_access *access)
{
	return access->kind == ACCESS_WRITE || access->kind == ACCESS_RENAME ||
	       access->kind == ACCESS_LINK || access->kind == ACCESS_SYMLINK;
}

// What a file was like when it was looked at. Both are 0 if that was not seen.
struct file_version {
	int64_t size, mtime_ns;
};

struct access_log {
	// In the order in which they happened. Lookups are left out, except those of processes that
	// have children or failed.
	ARRAY(struct logged_access) all;
	struct text_array paths; // item 0 is empty
	ARRAY(struct file_version) versions;
	size_t inode_count; // one more than the highest
	struct text_pool *texts;
};

struct ember_error *access_log_load(struct reader *reader, const struct process_tree *tree,
				    struct access_log *ret);
void access_log_deinit(struct access_log *log);

// Whether accesses or processes were lost.
bool access_log_has_gaps(const struct reader *reader);

// The part of a path that is below `directory`, or else all of it.
const char *path_from(const char *directory, const char *path);

// Whether a file is the system's or a toolchain's, rather than part of the project in `directory`.
bool path_is_of_system(const char *directory, const char *path);
