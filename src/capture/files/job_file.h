// Opens a file that a recorded process runs code from, at a moment when that changes nothing.
//
// An open file keeps its mount busy, and keeps its space if it is deleted. So emberline opens one
// only while something else, its "keeper", is doing the same anyway, and asks between reads whether
// that is still so. There are three keepers:
//
//   emberline itself   for a file on one of its own mounts (own_mounts.h)
//   a mapping          of the file, in the process that was last seen to use it
//   the parent         of that process, for a file on the mount of its root directory. This is how
//                      a container's short programs are read after they have ended.
#pragma once

#include <sys/types.h>

#include "capture/files/own_mounts.h"

// Copying even the tables of a larger file takes long enough for the ring to fill.
#define LARGE_FILE_SIZE (32U << 20)

// What the kernel has said of a file.
struct job_file {
	uint64_t id, loose_id; // see bpf/file_id.h
	uint64_t size;
	int64_t modified_unix_ns;
	char *path; // as the process sees it
	char *own_path; // from the top of `own_mount`, or NULL
	uint32_t own_mount;
	bool shares_our_view; // the process has emberline's root directory and mount namespace
	bool is_at_same_path; // `path` leads to it for emberline too, on an own mount
	// How likely the file is to remain readable in place, which decides how much of it is
	// copied ahead of need.
	enum {
		STAY_DOUBTFUL, // on another mount, or new: a job may soon remove what it made
		STAY_LIKELY, // older, so only its tables are copied ahead
		STAY_CERTAIN, // in our /usr, or old and large, so nothing is copied ahead
	} stay;
	struct file_user {
		pid_t tid, pid, parent_pid;
		uint64_t start, end; // of its mapping
	} user;
};

struct job_file job_file_from_record(const struct own_mounts *mounts,
				     const struct file_record *record, size_t size);
struct job_file job_file_copy(const struct job_file *file);
void job_file_deinit(struct job_file *file);

// What finding such files takes. The descriptors are of the programs in bpf/file.bpf.c.
struct file_finder {
	struct own_mounts mounts;
	int check_mapping_fd, check_descriptor_fd;
};

enum keeper {
	KEEPER_OURSELVES,
	KEEPER_MAPPING,
	KEEPER_PARENT,
};

struct borrowed_file {
	int fd;
	enum keeper keeper;
};

// Opens whatever is now at the file's place on an own mount. Returns a descriptor or -1.
int job_file_open_in_place(const struct file_finder *finder, const struct job_file *file);

// Whether `fd` is that very file, with the same contents.
bool job_file_is(const struct file_finder *finder, const struct job_file *file, int fd);

// Whether its `user` still has it mapped.
bool job_file_is_mapped(const struct file_finder *finder, const struct job_file *file);

// Opens the file, or unless `related_path` is NULL, the one at that path in its process's root.
// Returns 0; ESRCH if there is no keeper; or another errno.
int job_file_borrow(const struct file_finder *finder, const struct job_file *file,
		    const char *related_path, struct borrowed_file *ret);

bool job_file_is_kept(const struct file_finder *finder, const struct job_file *file,
		      const struct borrowed_file *borrowed);

// Closes the file. Returns false if its file system was unmounted meanwhile, and our descriptor
// delayed the flush.
bool job_file_give_back(const struct file_finder *finder, const struct job_file *file,
			struct borrowed_file *borrowed);
