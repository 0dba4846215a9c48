// Finds files, lines and inlined calls in DWARF.
#pragma once

#include <elfutils/libdw.h>

#include "object/debuginfod.h"

// Inlined calls that lie deeper than this, counting blocks and namespaces, are left out.
#define SCOPE_DEPTH_LIMIT 256

struct source_line {
	const char *function; // mangled; any of these may be missing
	const char *file;
	int line;
};

struct source_query {
	uint64_t address; // link-time
	size_t tag; // the caller's
	// An array: where the function itself is at that address, then each call inlined into it.
	struct source_line *lines;
};

struct source_lines;

enum source_lines_place {
	LINES_NOWHERE,
	LINES_IN_FILE,
	LINES_IN_DEBUG_FILE,
};

// Where the object has DWARF to read.
enum source_lines_place source_lines_find(struct object *object);

// Gives NULL if the object has no DWARF. `client` may be NULL.
struct ember_error *source_lines_open(struct object *object, struct debuginfod *client,
				      struct source_lines **ret);
void source_lines_close(struct source_lines *lines);
DEFINE_OWNED(struct source_lines *, source_lines_close)

Dwarf *source_lines_dwarf(const struct source_lines *lines);

// Visits the entries below `root`, and those below each for which `visit` returns true.
void source_each_entry(Dwarf_Die *root, bool (*visit)(void *context, Dwarf_Die *die),
		       void *context);

// Answers an array of queries, sorted by address, visiting each compilation unit at most once. The
// strings belong to `lines`.
void source_lines_answer(struct source_lines *lines, struct source_query *queries);
