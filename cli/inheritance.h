// Saves the process state that emberline changes for itself, or that a fork would lose: the signal
// mask, ignored signals, interval timers and the subreaper flag. The command gets it back, and so
// starts as it would have without emberline.
#pragma once

#include <signal.h>
#include <sys/time.h>

struct inheritance {
	sigset_t blocked, ignored;
	struct itimerval timers[3]; // as alarm() and setitimer() left them
	int is_subreaper;
};

// Call this before any signal is touched or file opened. With a command, our own timers stop.
void inheritance_save(struct inheritance *inheritance, char *const command[]);

// An ember_capture_options.prepare_command, for a `struct inheritance`.
void inheritance_restore(void *inheritance);

// A shell sets the variable `_` to the program that it runs. If that is us, makes it `path`.
void inheritance_rename_program(const char *path);
