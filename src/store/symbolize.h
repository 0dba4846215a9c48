// Adds names, lines and inlined calls to a recording that lacks them, from files found by build ID.
#pragma once

#include "base/user.h"

struct symbolize_options {
	const char **search_paths; // array
	const struct user *user; // whose rights the recording is written with, or NULL
	// Is told of each object: how many of its frames have names now, and where those came from.
	void (*report)(void *context, const char *path, const char *source, size_t named,
		       size_t frames);
	ember_progress_callback *progress;
	void *context;
};

struct ember_error *symbolize_recording(const char *path, const struct symbolize_options *options);
