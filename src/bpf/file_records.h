// SPDX-License-Identifier: MIT OR GPL-2.0-only
// How the kernel's side says what code lies at an address.
//
// A sample holds bare addresses. Just before it comes a list of the mappings that they lie in, as
// the walk found them, and each mapping names its file by a number. The first time that a number is
// used, a record before that describes the file:
//
//   RECORD_FILE       0x9c31... is /usr/bin/make, which thread 812 maps at 0x5600-0x5640
//   RECORD_MAPPINGS   0x5600-0x5640 is 0x9c31... from offset 0x9000
//   RECORD_SAMPLE     0x5612, 0x5637, ...
//
// So code is named after what was mapped at that very moment, and processes outside the scope cost
// no record.
#pragma once

#include "bpf/records.h"
#include "bpf/standby_kinds.h"

// Code that has no file: generated at run time, and the vDSO.
#define FILE_ID_NONE 0
#define FILE_ID_VDSO 1

struct code_range {
	uint64_t start, end;
	uint64_t file_offset; // of `start`
	uint64_t file;
};

#define RANGES_IN_RECORD 32

struct mappings_record {
	struct record_header header;
	struct code_range ranges[RANGES_IN_RECORD]; // sent only as far as it is filled
};

// The size of a direct-mapped cache of the ids of files that have been described. User space clears
// a slot to have that file described again.
#define DESCRIBED_FILE_SLOTS 8192

// The directories at the top of the mounts that emberline keeps busy merely by running.
#define OWN_MOUNT_LIMIT 3
#define NO_OWN_MOUNT OWN_MOUNT_LIMIT

struct file_record {
	struct record_header header; // of a thread that maps the file
	uint64_t id, loose_id; // see bpf/file_id.h
	uint64_t start, end; // of that mapping
	uint64_t size;
	int64_t changed_unix_ns, modified_unix_ns;
	uint32_t parent_pid;
	uint32_t own_mount; // which of them the file is below, or NO_OWN_MOUNT
	uint32_t path_size;
	bool path_is_cut, is_deleted;
	bool shares_our_view; // the thread has emberline's root directory and mount namespace
	// The path as the thread sees it, then the one from `own_mount`, both as bpf/path.h writes
	// them. The record ends with them.
	char paths[2 * PATH_SIZE];
};

// What the check_descriptor program says of a file that emberline has open.
enum descriptor_fact {
	// It is the file with the given id, of either kind.
	DESCRIPTOR_HAS_ID = 1 << 0,
	// It is on the mount that holds the given task's root directory.
	DESCRIPTOR_ON_ROOT = 1 << 1,
	// Its file system has been unmounted everywhere, and is flushed when the last file closes.
	DESCRIPTOR_DELAYS_FLUSH = 1 << 2,
};

// Whose scratch memory a file is described in. Programs that have no lane can preempt each other
// too.
#define FILE_PLACE_OF_ADOPTION 0
#define FILE_PLACE_OF_EXEC(run) (1 + (run))
#define FILE_PLACE_OF_LANE(lane) (1 + STANDBY_RUNS + (lane))
