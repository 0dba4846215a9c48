// Writes a recording in other formats. export_input_load() reads the selected part of a recording,
// as deeply as the format needs, and the format's function writes that to a stream. The caller
// checks the stream for errors.
#pragma once

#include <stdio.h>

#include "analysis/timeline.h"

// The selected part of a recording.
struct export_input {
	struct reader *reader;
	const struct selection *selection;
	struct profile *profile;
	struct process_tree *processes; // from EXPORT_PROCESSES on
	struct timeline *timeline; // for a format that shows time
	// The page has waits beside the samples. It opens on them if this names their metric.
	const char *first_waits;
	bool embeds_source; // in the page
	const char *source_user; // with whose rights it is read; NULL for our own
};

enum format_trait {
	FORMAT_IS_BINARY = 1 << 0,
	FORMAT_SHOWS_TIME = 1 << 1, // and command lines, so its files are private
};

// X(name, traits, the extensions that mean it…)
#define EXPORT_FORMATS(X)                                                                \
	X(folded, 0, ".folded", ".collapsed")                                            \
	X(svg, 0, ".svg")                                                                \
	X(pprof, FORMAT_IS_BINARY, ".pprof", ".pb.gz", ".pprof.gz")                      \
	X(html, FORMAT_SHOWS_TIME, ".html", ".htm")                                      \
	X(firefox, FORMAT_SHOWS_TIME, ".json")                                           \
	X(perfetto, FORMAT_SHOWS_TIME | FORMAT_IS_BINARY, ".pftrace", ".perfetto-trace", \
	  ".perfetto")

#define X(name, ...) struct ember_error *export_##name(const struct export_input *input, FILE *out);
EXPORT_FORMATS(X)
#undef X

struct export_format {
	const char *name;
	struct ember_error *(*write)(const struct export_input *input, FILE *out);
	unsigned traits;
	const char *extensions[4];
};

// The names of all formats, separated by "|".
extern const char *const export_format_names;

// These give NULL if there is none.
const struct export_format *export_format_named(const char *name);
const struct export_format *export_format_of_path(const char *path);

enum export_depth {
	EXPORT_STACKS,
	EXPORT_PROCESSES,
	EXPORT_TIMELINE,
};

// `selection` must outlive the input.
struct ember_error *export_input_load(const char *path, struct selection *selection,
				      enum export_depth depth, struct export_input *ret);
void export_input_deinit(struct export_input *input);
