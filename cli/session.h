// The main loop of the commands that capture: record, watch, trace, top and agent.
//
// Each is given a scope, which says what to capture: a command to run, some PIDs, a cgroup, or the
// whole machine. This file has the options for that, and session_run(), which starts the capture,
// runs the command, passes signals on to it, and polls until it is time to stop. What differs
// between the commands is in their `struct consumer`.
#pragma once

#include "base/array.h"
#include "options.h"
#include "relay.h"

struct scope {
	struct ember_capture_options options;
	struct pid_array pids;
	struct text_array probes, conditions;
	int64_t duration_ns, slower_than_ns;
	bool is_best_effort; // the command is run, and its status kept, even if the capture fails
	char **command; // NULL if there is none
	struct inheritance inheritance;
	struct relay relay;
};

// clang-format off
#define SCOPE_OPTIONS(scope) \
	{ 'p', "pid", "PID[,PID]...", parse_pids, &(scope).pids, "these processes, with their threads and descendants" }, \
	{ 0, "no-children", NULL, NULL, &(scope).options.no_children, "with -p: not their descendants" }, \
	{ 0, "cgroup", "PATH", parse_string, &(scope).options.cgroup, "a version 2 cgroup and those below it" }, \
	{ 'a', "all", NULL, NULL, &(scope).options.all_processes, "every process" }, \
	{ 'd', "duration", "DURATION", parse_duration, &(scope).duration_ns, "stop after this long, such as 500ms, 10s or 5m" }, \
	{ 0, "user", "USER", parse_string, &(scope).options.user, "who runs the command and owns the output (the user who called sudo)" }, \
	{ 0, "btf", "FILE", parse_string, &(scope).options.btf, "the kernel's type information, if it has none of its own" }, \
	{ 0, "ring-size", "SIZE", parse_size, &(scope).options.ring_size, "the buffer between the kernel and emberline" }

#define LIFECYCLE_OPTIONS(scope) \
	{ 0, "env", NULL, NULL, &(scope).options.environment, "include each environment, which may hold secrets" }, \
	{ 0, "no-args", NULL, NULL, &(scope).options.no_arguments, "leave arguments out" }, \
	{ 0, "no-failed-execs", NULL, NULL, &(scope).options.no_failed_execs, "do not watch system calls for execs that fail" }

#define FILTER_OPTIONS(scope) \
	{ 'w', "where", "CONDITION", parse_strings, &(scope).conditions, "only calls for which this holds, such as 'ret < 0'" }, \
	{ 0, "slower-than", "DURATION", parse_duration, &(scope).slower_than_ns, "only calls that take at least this long" }
// clang-format on

// Points `options` at the PIDs, probes and conditions that were parsed.
void scope_fill_options(struct scope *scope);

// Calls scope_fill_options(), and takes the operands as the command. Exits if the scope is missing
// or contradicts itself.
void scope_finish(struct scope *scope, const struct command *command, char **operands);
void scope_deinit(struct scope *scope);

struct session;

// A command's own steps, in the order that session_run() calls them. Each gets `context` first.
struct consumer {
	void *context;
	struct ember_error *(*start)(void *context, int *ret_fd);
	// With `is_best_effort`, this is called even if start() failed.
	struct ember_error *(*run)(void *context, char *const argv[], pid_t *ret);
	// Does the work that is ready. Sets `*is_done` if there is nothing more to wait for.
	struct ember_error *(*poll)(void *context, bool *is_done);
	struct ember_error *(*finish)(void *context, struct session *session);
	// Called however the capture ended, before waiting for a command that still runs.
	void (*release)(void *context);
};

// Captures until the command or the given processes exit, the duration is over, or a signal says to
// stop. Returns the exit status for emberline.
int session_run(const struct command *command, struct scope *scope,
		const struct consumer *consumer);

// Whether a signal to stop has come since the last call.
bool session_is_interrupted(struct session *session);

// Whether a signal to stop has ever come.
bool session_was_interrupted(const struct session *session);

// Waits for a signal, the end of the command, or input on `fd`. Returns whether the command runs.
bool session_wait(struct session *session, int fd, int timeout_ms);
