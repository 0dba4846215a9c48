// Files that a command writes on the user's behalf.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "relay.h"

// Who called sudo, as a number, or NULL.
const char *sudo_user(void);

// Opens `path` with the rights of the named user (or for NULL, our own), so that sudo cannot be
// used to overwrite what its caller may not. Gives standard output for NULL and "-". Fails if
// another emberline is writing that file.
struct ember_error *output_open(const char *path, const char *user_name, mode_t mode, FILE **ret);

// Fails if `path`, which may be NULL, is the recording that is being read.
struct ember_error *output_check_apart(const char *path, const char *recording);

// Closes `out`, and reports any write that failed.
struct ember_error *output_close(FILE *out, const char *path);

// A stream onto `out` whose writes fail, instead of waiting for a stalled reader, once a signal to
// end has come. Signals are passed on meanwhile. Closing it leaves `out` open.
FILE *output_interruptible(FILE *out, struct relay *relay);
