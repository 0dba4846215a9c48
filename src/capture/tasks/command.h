// Forks and execs the command to be recorded, as it would have started without emberline: with the
// original resource limits, no ambient capabilities, and the given user's identity. A failed exec
// is reported to the caller as an error.
#pragma once

#include "base/user.h"

struct launch {
	char *const *argv;
	const struct user *user; // or NULL
	// Unless 0, the command gets a session of its own, and writes here in place of our
	// terminal.
	int terminal_fd;
	bool names_jit_code;
	// As in the capture's options.
	void (*prepare)(void *context);
	void *prepare_context;
};

// The executable file that a command's name leads to, which the caller frees, or NULL.
char *command_find(const char *name);

// Returns once the command's exec has succeeded or failed.
struct ember_error *command_start(const struct launch *launch, pid_t *ret);
