// Creates or replaces an output file, so that it appears at its path only once it is complete. The
// contents are first written to an unnamed file in the same folder. A lock keeps two recorders from
// writing to one path.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct output_file {
	char *path;
	int fd; // holds the lock; closing it would also drop SQLite's locks, so it goes last
	int name_fd; // the same file, opened by its name, so that the kernel can say where it went
	int claim_fd; // see output_claim.h
	bool is_elsewhere; // not at the path that was asked for
};

#define OUTPUT_FILE_NONE ((struct output_file){ .fd = -1, .name_fd = -1, .claim_fd = -1 })

struct contents {
	const void *bytes; // or NULL, for those of `fd`
	size_t size;
	int fd;
	bool is_recording; // SQLite may have left -wal files and the like at its path
	bool is_synced; // it must be on the disk before it appears
};

// Checks that nothing is in the way at `path`. Changes nothing.
struct ember_error *output_file_init(struct output_file *file, const char *path);
// The same, and keeps other recorders from that path until the end.
struct ember_error *output_file_claim(struct output_file *file, const char *path);
void output_file_deinit(struct output_file *file);

// Checks that a file of `size` bytes can be made beside it.
struct ember_error *output_file_check_room(const struct output_file *file, int64_t size);

// Puts a new file with these contents, and mode 0600, at the path.
struct ember_error *output_file_publish(struct output_file *file, const struct contents *contents);

bool output_path_leads_to(const char *path, int fd);
