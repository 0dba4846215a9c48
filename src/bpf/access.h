// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The system calls that name files, and the functions that report what a task does to files.
#pragma once

#include "bpf/access_records.h"

// What a system call does, and which of its arguments hold each path and the descriptor of the
// directory that it is relative to. An open is listed as a read, and its descriptor says the rest.
#define NO_ARGUMENT 7
#define CALL_SHAPE(kind, directory, path, from_directory, from_path)                       \
	(1 << 16 | (kind) << 12 | (directory) << 9 | (path) << 6 | (from_directory) << 3 | \
	 (from_path))
#define SHAPE_BUFFER(shape) ((shape) >> 17 & 7) // the argument in which a stat() answers
#define SHAPE_KIND(shape) ((shape) >> 12 & 15)
#define SHAPE_DIRECTORY(shape, is_from) ((shape) >> ((is_from) ? 3 : 9) & 7)
#define SHAPE_PATH(shape, is_from) ((shape) >> ((is_from) ? 0 : 6) & 7)

#define LIKE_OPEN(kind) CALL_SHAPE(kind, NO_ARGUMENT, 0, NO_ARGUMENT, NO_ARGUMENT)
#define LIKE_OPENAT(kind) CALL_SHAPE(kind, 0, 1, NO_ARGUMENT, NO_ARGUMENT)
#define LIKE_RENAME(kind) CALL_SHAPE(kind, NO_ARGUMENT, 1, NO_ARGUMENT, 0)
#define LIKE_RENAMEAT(kind) CALL_SHAPE(kind, 2, 3, 0, 1)
#define LIKE_SYMLINKAT CALL_SHAPE(ACCESS_SYMLINK, 1, 2, NO_ARGUMENT, 0)
#define LIKE_STAT (LIKE_OPEN(ACCESS_STAT) | 1 << 17)
#define LIKE_FSTATAT (LIKE_OPENAT(ACCESS_STAT) | 2 << 17)
#define LIKE_STATX (LIKE_OPENAT(ACCESS_STAT) | 4 << 17)

// Takes the address of the registers of a system call that is returning.
int access_note_call(uint32_t place, uint64_t saved_address, uint32_t number, int64_t result);

// Reports the program that the current task has just begun, and the files that it has inherited.
int access_note_exec(uint32_t place);
