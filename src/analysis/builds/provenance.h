// Why a build made a file.
//
// A tool such as make looks at an output before it decides to make it again, so the recording has
// the time of the old file. An input that is newer than that set the step off. If the build itself
// remade the input, the question moves on to that file.
#pragma once

#include "analysis/builds/step_files.h"

// X(constant, name in JSON)
#define CAUSE_KINDS(X)                                                        \
	X(CAUSE_CHANGED, "changed") /* a source is newer than the output */   \
	X(CAUSE_MISSING, "missing") /* an output did not exist */             \
	X(CAUSE_OTHER, "other") /* an output was newer than all its inputs */ \
	X(CAUSE_UNKNOWN, "unknown") /* nothing looked at an output first */

enum cause_kind {
#define X(constant, name) constant,
	CAUSE_KINDS(X)
#undef X
};

struct cause {
	enum cause_kind kind;
	uint32_t path;
	bool is_of_system;
	int64_t mtime_ns; // if it changed
};

struct provenance {
	uint32_t path, maker;
	uint32_t symlink; // the path that was asked about, if that only leads to `path`; or 0
	struct u32_array earlier_makers; // whose file the maker only edited, from the first
	struct step_input_array inputs; // of all those
	ARRAY(struct cause) causes; // the likeliest first
	uint32_t *leads_to; // for a path on the way from a cause, the next one
};

// `name` is a path, or the end of one if no other has that end.
struct ember_error *provenance_find(struct reader *reader, const struct step_files *files,
				    const char *name, struct provenance *ret);
void provenance_deinit(struct provenance *provenance);
