// The commands, and how they fail.
#pragma once

#include "base/error.h"

enum {
	EXIT_USAGE = 2,
	// A command that can run another passes on that one's status, so its own failures use
	// these, as env(1) does.
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127,
};

#define AGENT_OPERANDS "[OPTIONS] SCOPE"
#define AGENT_SUMMARY "Profile continuously, into a folder and to profile servers"

// X(name, takes a scope, operands, summary)
#define COMMANDS(X)                                                                       \
	X(record, true, "[OPTIONS] SCOPE",                                                \
	  "Record which processes run and where their CPU time goes")                     \
	X(report, false, "[FILE] [OPTIONS]", "Summarize a recording")                     \
	X(why, false, "PATH [FILE] [OPTIONS]",                                            \
	  "Say which step of a build made a file, and why it ran")                        \
	X(export, false, "[FILE] [OPTIONS]",                                              \
	  "Write a recording as a flame graph, or for other tools")                       \
	X(view, false, "[FILE] [OPTIONS]", "Open a recording in the browser")             \
	X(diff, false, "OLD... NEW [OPTIONS]",                                            \
	  "Show what grew and what shrank between two recordings")                        \
	X(query, false, "FILE SQL [OPTIONS]", "Ask a recording a question in SQL")        \
	X(watch, true, "[OPTIONS] SCOPE", "Print processes as they start and end")        \
	X(trace, true, "[OPTIONS] SPEC... SCOPE",                                         \
	  "Print calls of functions and system calls, with their arguments")              \
	X(top, true, "[OPTIONS] SCOPE", "Show the hottest functions and processes, live") \
	X(dump, false, "-p PID [OPTIONS]",                                                \
	  "Print what each thread is doing now, and any deadlock")                        \
	X(agent, true, AGENT_OPERANDS, AGENT_SUMMARY)                                     \
	X(symbolize, false, "[FILE] [OPTIONS]",                                           \
	  "Name the frames of a recording, from files found by build ID")                 \
	X(doctor, false, "[OPTIONS]", "Find out what works on this machine")              \
	X(inspect, false, "BINARY [OPTIONS]",                                             \
	  "Show a binary's build ID, layout, symbols and unwind table")

#define DEFAULT_RECORDING "emberline.ember"

struct command {
	const char *name;
	bool takes_scope;
	const char *operands, *summary;
	int (*run)(const struct command *command, int argc, char **argv); // returns the exit status
};

#define X(name, ...) int command_##name(const struct command *command, int argc, char **argv);
COMMANDS(X)
#undef X

// Prints "emberline: " and one line of printable text to standard error.
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Prints and destroys `error`, and returns the status for it. For NULL, returns 0.
int command_status(const struct command *command, struct ember_error *error);

// Says what is wrong with the command line, and exits.
void command_misused(const struct command *command, const char *format, ...)
	__attribute__((format(printf, 2, 3), noreturn));
