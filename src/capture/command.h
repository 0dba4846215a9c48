// Starts the command to be recorded, as it would have started without emberline.
#pragma once

#include <sys/resource.h>

#include "base/user.h"

// The limits that emberline raises for itself.
struct command_limits {
	struct rlimit open_files, locked_memory;
};

// Notes the limits for commands to get, then raises our own.
struct command_limits command_limits_save(void);

struct launch {
	char *const *argv;
	const struct user *user; // or NULL
	// Unless 0, the command gets a session of its own, and writes here in place of our
	// terminal.
	int terminal_fd;
	bool names_jit_code;
};

// Returns once the command's exec has succeeded or failed.
struct ember_error *command_start(const struct launch *launch, const struct command_limits *limits,
				  pid_t *ret);
