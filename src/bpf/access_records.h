// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The record of one thing that a task did to a file.
#pragma once

#include "bpf/records.h"

// X(constant, name in a recording)
#define ACCESS_KINDS(X)              \
	X(ACCESS_READ, "read")       \
	X(ACCESS_WRITE, "write")     \
	X(ACCESS_EXEC, "exec")       \
	X(ACCESS_RENAME, "rename")   \
	X(ACCESS_LINK, "link")       \
	X(ACCESS_SYMLINK, "symlink") \
	X(ACCESS_DELETE, "delete")   \
	X(ACCESS_MISSING, "missing") \
	X(ACCESS_STAT, "stat")

enum access_kind {
#define X(constant, name) constant,
	ACCESS_KINDS(X)
#undef X
};

// What the kernel knew of a file at the time. A stat() gives only the last two, and any other call
// that opens no file gives none.
struct file_state {
	uint64_t device, inode, generation; // together, they stay the same through a rename
	uint64_t size;
	int64_t mtime_ns; // since 1970
};

// A path has two parts: the text that the system call was given, and then the directory that this
// is relative to, as path.h writes it. An open file has an empty text and its own path in place of
// the directory.
#define ACCESS_PATH_SIZE (2 * PATH_SIZE + 256)

struct access_record {
	struct record_header header;
	struct file_state file;
	uint8_t kind; // enum access_kind
	bool also_reads; // it was opened for writing, and what it held can be read too
	// The path, and for a rename or link the one that it was made from.
	bool is_cut[2];
	uint16_t path_ends[2];
	char paths[2 * ACCESS_PATH_SIZE]; // the record ends with them
};

// Sets of scratch memory. One program may preempt the other, so each has its own, and a second
// for a run that its standby starts.
enum {
	PLACE_OF_CALLS,
	PLACE_OF_EXECS,
	ACCESS_PLACE_COUNT,
};
#define ACCESS_PLACE(run, place) ((run)*ACCESS_PLACE_COUNT + (place))
