// Replaces a recording's file with a whole one, and keeps two recorders from sharing one.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct output_file {
	char *path;
	int fd; // holds the lock; closing it would also drop SQLite's locks, so it goes last
};

// Checks that nothing is in the way at `path`. Changes nothing.
struct ember_error *output_file_init(struct output_file *file, const char *path);
void output_file_deinit(struct output_file *file);

// Checks that a file of `size` bytes can be made beside it.
struct ember_error *output_file_check_room(const struct output_file *file, int64_t size);

// Whether the path still leads to the file that was published.
bool output_file_is_in_place(const struct output_file *file);

// Puts a new file with these contents, and mode 0600, at the path.
struct ember_error *output_file_publish(struct output_file *file, const void *bytes, size_t size);
