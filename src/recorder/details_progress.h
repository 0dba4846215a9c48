// Tells the caller how far the reading of debug information has come, and lets it skip the rest.
#pragma once

#include "object/debuginfod.h"
#include "recording/store.h"

struct details_progress {
	ember_progress_callback *callback; // or NULL
	void *context;
	const char *path;
	size_t done, total;
	bool is_cancelled;
};

// Takes a struct details_progress.
static inline bool details_go_on(void *context)
{
	struct details_progress *progress = context;
	if (progress->callback && !progress->is_cancelled)
		progress->is_cancelled = !progress->callback(progress->context, progress->path,
							     progress->done, progress->total);
	return !progress->is_cancelled;
}

// Returns a client that stops when the caller says so, or NULL. A failure to make one becomes the
// recording's warning.
static inline struct debuginfod *details_begin(struct details_progress *progress,
					       struct store *store)
{
	struct debuginfod *client = NULL;
	OWNED(ember_error_destroy)
	struct ember_error *error =
		debuginfod_create(store_user(store), details_go_on, progress, &client);
	if (error)
		store_setting(store, "warning", TEXT(ember_error_message(error)));
	return client;
}
