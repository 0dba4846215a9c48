#include "session.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/memory.h"
#include "output.h"

struct session {
	struct relay *relay;
	int child_status;
	bool was_interrupted;
};

void scope_fill_options(struct scope *scope)
{
	struct ember_capture_options *options = &scope->options;
	options->size = sizeof(*options);
	options->pids = scope->pids.items;
	options->pid_count = scope->pids.count;
	options->probes = scope->probes.items;
	options->probe_count = scope->probes.count;
	options->conditions = scope->conditions.items;
	options->condition_count = scope->conditions.count;
	options->slower_than_ns = (uint64_t)scope->slower_than_ns;
	options->user = options->user ?: sudo_user();
}

void scope_finish(struct scope *scope, const struct command *command, char **operands)
{
	const struct ember_capture_options *options = &scope->options;
	scope_fill_options(scope);
	scope->command = operands[0] ? operands : NULL;
	inheritance_save(&scope->inheritance, scope->command);
	scope->options.prepare_command = inheritance_restore;
	scope->options.prepare_context = &scope->inheritance;
	scope->relay.has_command = scope->command;

	int kinds = !!scope->pids.count + !!options->cgroup + options->all_processes;
	if (kinds > 1)
		command_misused(command, "give only one of -p, --cgroup and -a");
	if (options->no_children && (!scope->pids.count || scope->command))
		command_misused(command, "--no-children goes with -p, and without a command");
	if (!kinds && !scope->command)
		command_misused(command, "say what to %s: -- COMMAND, -p PID, --cgroup PATH or -a",
				strcmp(command->name, "agent") == 0 ||
						strcmp(command->name, "top") == 0
					? "profile"
					: command->name);
}

void scope_deinit(struct scope *scope)
{
	array_free(&scope->pids);
	array_free(&scope->probes);
	array_free(&scope->conditions);
}

bool session_is_interrupted(struct session *session)
{
	relay_tend(session->relay);
	bool is_interrupted = session->relay->wants_end;
	session->relay->wants_end = false;
	session->was_interrupted |= is_interrupted;
	return is_interrupted;
}

bool session_was_interrupted(const struct session *session)
{
	return session->was_interrupted;
}

static bool reap_child(struct session *session)
{
	int status;
	if (!session->relay->command || waitpid(session->relay->command, &status, WNOHANG) <= 0)
		return false;
	session->relay->command = 0;
	session->child_status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return true;
}

static struct ember_error *capture(struct session *session, const struct scope *scope,
				   const struct consumer *consumer, int fd)
{
	int64_t deadline = scope->duration_ns ? monotonic_ns() + scope->duration_ns : INT64_MAX;
	for (;;) {
		bool is_done = false;
		TRY(consumer->poll(consumer->context, &is_done));
		int64_t left = deadline - monotonic_ns();
		if (session_is_interrupted(session) || reap_child(session) || is_done || left <= 0)
			return consumer->finish(consumer->context, session);

		struct pollfd waits[] = { { fd, POLLIN, 0 }, { session->relay->fd, POLLIN, 0 } };
		ppoll(waits, COUNT_OF(waits), &(struct timespec){ left / SECOND, left % SECOND },
		      NULL);
	}
}

bool session_wait(struct session *session, int fd, int timeout_ms)
{
	if (reap_child(session))
		return false;
	struct pollfd waits[] = { { fd, POLLIN, 0 }, { session->relay->fd, POLLIN, 0 } };
	poll(waits, COUNT_OF(waits), timeout_ms);
	session_is_interrupted(session);
	reap_child(session);
	return session->relay->command;
}

static int start_command(const struct command *command, struct scope *scope,
			 const struct consumer *consumer)
{
	relay_expect_command(&scope->relay);
	struct ember_error *error =
		consumer->run(consumer->context, scope->command, &scope->relay.command);
	int status = !error				 ? 0
		     : ember_error_code(error) == ENOENT ? EXIT_NOT_FOUND
							 : EXIT_CANNOT_EXECUTE;
	command_status(command, error);
	return status;
}

// Reports a failure of the capture, and gives the status that it calls for.
static int capture_status(const struct command *command, const struct scope *scope,
			  struct ember_error *error)
{
	int status = command_status(command, error);
	return scope->is_best_effort ? 0 : status;
}

int session_run(const struct command *command, struct scope *scope, const struct consumer *consumer)
{
	struct session session = { .relay = &scope->relay };
	int fd = -1,
	    status = command_status(command, relay_open(&scope->relay, &scope->inheritance));
	struct ember_error *error = status ? NULL : consumer->start(consumer->context, &fd);
	bool is_capturing = !status && !error;
	status = status ?: capture_status(command, scope, error);
	if (!status && !is_capturing)
		say("nothing will be recorded; running the command all the same");

	if (!status && scope->command)
		status = start_command(command, scope, consumer);
	if (!status && is_capturing)
		status = capture_status(command, scope, capture(&session, scope, consumer, fd));

	consumer->release(consumer->context);
	if (is_capturing && scope->relay.command && !reap_child(&session))
		say("the command runs on, unrecorded");
	while (scope->relay.command)
		session_wait(&session, -1, -1);
	close_fd(&scope->relay.fd);
	return status ?: session.child_status;
}
