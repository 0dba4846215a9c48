// Puts the terminal into ncurses's full-screen mode, and restores it however emberline ends. For
// that it forks a guard process, which outlives even a crash or kill -9.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "top/transcript.h"

struct terminal;

// Checks that there is a terminal to draw on, and leaves it as it is. Call it before there are
// threads.
struct ember_error *terminal_create(struct transcript *transcript, struct terminal **ret);
void terminal_destroy(struct terminal *terminal);

struct ember_error *terminal_enter(struct terminal *terminal);
void terminal_leave(struct terminal *terminal);

int terminal_key_fd(const struct terminal *terminal);

// Readable when terminal_handle_signals() has a resize or a stop to deal with.
int terminal_signal_fd(const struct terminal *terminal);

// Each also stops the process group of `command`, unless that is 0, for as long as we are stopped.
void terminal_handle_signals(struct terminal *terminal, pid_t command);
void terminal_suspend_job(struct terminal *terminal, pid_t command);
