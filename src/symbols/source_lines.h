// Finds source files, lines and inlined calls in an object's DWARF, or in that of its debug file.
// All the addresses of an object are looked up in one batch, so that each compilation unit is read
// at most once.
#pragma once

#include <elfutils/libdw.h>

#include "base/array.h"
#include "object/debuginfod.h"
#include "symbols/split_units.h"

// Inlined calls that lie deeper than this, counting blocks and namespaces, are left out.
#define SCOPE_DEPTH_LIMIT 256

struct source_line {
	const char *function; // mangled; any of these may be missing
	const char *file;
	int line;
};
DEFINE_ARRAY(source_line_array, struct source_line);

struct source_query {
	uint64_t address; // link-time
	size_t tag; // the caller's
	// Where the function itself is at that address, then each call inlined into it.
	struct source_line_array lines;
};
DEFINE_ARRAY(source_query_array, struct source_query);

struct source_lines;

enum source_lines_place {
	LINES_NOWHERE,
	LINES_IN_FILE,
	LINES_IN_DEBUG_FILE,
};

// Where the object has DWARF to read.
enum source_lines_place source_lines_find(struct object *object);

// Gives NULL if the object has no DWARF. `client` may be NULL. Split DWARF is read with the rights
// of `user`, who may be NULL too.
struct ember_error *source_lines_open(struct object *object, struct debuginfod *client,
				      const struct user *user, struct source_lines **ret);
void source_lines_close(struct source_lines *lines);
DEFINE_OWNED(struct source_lines *, source_lines_close)

Dwarf *source_lines_dwarf(const struct source_lines *lines);
struct split_units *source_lines_split(const struct source_lines *lines);

// Whether a function's entry has no code that the linker kept.
bool source_lines_is_discarded(const struct source_lines *lines, Dwarf_Die *function);

// Where the prologue of a function of the unit `root` ends, or UINT64_MAX. It begins at `start`.
uint64_t source_lines_prologue_end(const struct source_lines *lines, Dwarf_Die *root,
				   Dwarf_Die *function, uint64_t start);

// Visits the entries below `root`, and those below each for which `visit` returns true. The
// children of `root` have the depth 0.
void source_each_entry(Dwarf_Die *root, bool (*visit)(void *context, Dwarf_Die *die, int depth),
		       void *context);

// Answers queries, sorted by address, visiting each compilation unit at most once. The
// strings belong to `lines`.
void source_lines_answer(struct source_lines *lines, struct source_query_array queries);
