// Takes the signals that are sent to emberline, passes on those that are meant for the command, and
// notes those that ask for the capture to end.
//
// Whoever started `emberline record -- server` takes emberline's PID for the server's. So while a
// command runs, nearly every signal is its business. Signals are blocked and read from a
// descriptor, which needs no handlers.
#pragma once

#include "base/error.h"
#include "inheritance.h"

struct relay {
	int fd; // readable when relay_tend() has work to do
	pid_t command; // 0 unless it is running
	bool has_command;
	// The command leads a session of its own, so the terminal's signals do not reach it.
	bool is_detached;
	bool ignores_hangup;
	sigset_t early; // those that came before the command began, and so have not reached it
	int stop_signal; // a job-control signal that stops us once the command has stopped, or 0
	unsigned end_requests;
	// Without a command, the first request to end sets only `was_asked_to_end`.
	bool defers_end;
	int first_request; // its signal
	int64_t first_request_ns;
	bool was_asked_to_end; // even if the signal was only passed on to the command
	bool wants_end; // for the session to clear
};

// `has_command` and `is_detached` must be set.
struct ember_error *relay_open(struct relay *relay, const struct inheritance *inheritance);

// Call this just before the command is started.
void relay_expect_command(struct relay *relay);

// Handles the signals that have come. This may stop the process, as Ctrl-Z does.
void relay_tend(struct relay *relay);
