// Adds names, lines and inlined calls to a recording that lacks them, from files found by build ID.
#pragma once

#include "base/array.h"
#include "base/user.h"

// What became of one object.
struct symbolized {
	const char *path;
	bool has_build_id;
	const char *source; // the file that was read, or NULL
	size_t named, frames;
};

struct symbolize_options {
	struct text_array search_paths;
	const struct user *user; // whose rights the recording is written with, or NULL
	void (*report)(void *context, const struct symbolized *object);
	ember_progress_callback *progress;
	void *context;
};

struct ember_error *symbolize_recording(const char *path, const struct symbolize_options *options);
