// Goes through a build's accesses in order, to learn who had last written each file when it was
// read.
//
// A file is followed by its inode, so renames, links and a container's own paths do not hide it.
// Steps are given by their positions, and files and reads by theirs here. 0 stands for none.
#pragma once

#include "analysis/builds/steps.h"

// The life of one file. The kernel gives a deleted file's inode to a new one, which is another.
struct file_life {
	uint32_t writer; // the latest step to write it
	uint32_t reader; // and to read it
	uint32_t writer_count;
	uint32_t symlink_path; // of a symbolic link: where it was made; otherwise 0
	bool is_shared; // many steps write it, as they do a log or a lock
	int64_t placed_ns; // when it was renamed or linked into place after that write, or 0
};

// A read of a path, which links to the one before it.
struct file_read {
	uint32_t step, earlier;
	uint32_t file, writer; // as they were at the time
	int64_t placed_ns;
};

struct path_history {
	uint32_t file; // that it last led to
	uint32_t maker; // the step that made that, or the one before if it is gone
	uint32_t last_read;
	uint32_t last_checked; // reads up to this one have been compared with a write
	uint32_t read_version; // as it was last read; a position in the log's versions
	// What the build's tool found there before it was written: a version, nothing, or neither
	// if it did not look.
	uint32_t found_version, first_seeker;
	bool was_missing;
	uint32_t missed_by; // a step that did not find it, and failed
};

// A file was read before or while another step wrote it. It is a race unless something else puts
// the reader first.
struct conflict {
	uint32_t reader, writer, path;
};
DEFINE_ARRAY(conflict_array, struct conflict);

struct overwrite {
	struct conflict conflict;
	uint32_t file;
};

struct file_history {
	const struct steps *steps;
	const struct access_log *log;
	ARRAY(struct file_life) files;
	ARRAY(struct file_read) reads;
	ARRAY(struct overwrite) overwrites;
	uint32_t *inode_files;
	struct path_history *paths; // for each of the log's
};

struct file_history file_history_find(const struct steps *steps, const struct access_log *log);
void file_history_deinit(struct file_history *history);

// Whichever step comes first fills a cache, and any other could have.
bool path_is_in_cache(const char *path);
