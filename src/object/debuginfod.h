// Downloads debug files, by build ID, from the debuginfod servers that DEBUGINFOD_URLS names.
// libdebuginfod does the work and keeps the cache. It is loaded at run time, so emberline runs
// without it.
#pragma once

#include "base/user.h"
#include "object/object.h"

struct debuginfod;

// Gives NULL if DEBUGINFOD_URLS names no server. `keep_going` is called during a download, and
// cancels it, and perhaps all later ones, by returning false. `user` may be NULL, and must outlive
// the client.
struct ember_error *debuginfod_create(const struct user *user, bool (*keep_going)(void *context),
				      void *context, struct debuginfod **ret);
void debuginfod_destroy(struct debuginfod *client);
DEFINE_OWNED(struct debuginfod *, debuginfod_destroy)

// Returns a descriptor of the debug file with `build_id`, or -1. `client` may be NULL.
int debuginfod_fetch(struct debuginfod *client, const char *build_id);
