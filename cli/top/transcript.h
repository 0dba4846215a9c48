// Under `top`, the command writes to a pseudo-terminal so that it cannot disturb the screen. The
// transcript keeps the latest lines of that, without escape sequences, for the Output page and for
// printing at the end.
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/user.h"

struct transcript {
	int fd; // to read from; -1 without a command, and once nothing can write any more
	int command_fd; // for the command to write to; -1 once it has it
	ARRAY(char *) finished; // the latest lines
	ARRAY(char) unfinished; // without a NUL
	uint64_t dropped;
	enum {
		IN_TEXT,
		AFTER_RETURN,
		AFTER_ESCAPE,
		IN_CONTROL_SEQUENCE,
		IN_CONTROL_STRING
	} state;
};

struct ember_error *transcript_open(struct transcript *transcript, const struct user *user);
void transcript_deinit(struct transcript *transcript);

// Takes in some of what is ready. Returns whether there was any.
bool transcript_read(struct transcript *transcript);

size_t transcript_count(const struct transcript *transcript);

// The caller frees the line.
char *transcript_line(const struct transcript *transcript, size_t index);

// Prints the finished lines, and forgets them. If `is_last`, that includes all that is left.
void transcript_print(struct transcript *transcript, bool is_last);

// Copies to standard output whatever is written, until the last writer has gone.
void transcript_relay(struct transcript *transcript);
