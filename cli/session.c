#include "session.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "output.h"

struct session {
	int signal_fd;
	pid_t child; // 0 unless the command is running
	int child_status;
	unsigned forwarded;
	bool is_child_detached, was_interrupted;
};

void scope_fill_options(struct scope *scope)
{
	struct ember_capture_options *options = &scope->options;
	options->size = sizeof(*options);
	options->pids = scope->pids;
	options->pid_count = arrlenu(scope->pids);
	options->probes = scope->probes;
	options->probe_count = arrlenu(scope->probes);
	options->conditions = scope->conditions;
	options->condition_count = arrlenu(scope->conditions);
	options->slower_than_ns = (uint64_t)scope->slower_than_ns;
	options->user = options->user ?: sudo_user();
}

void scope_finish(struct scope *scope, const struct command *command, char **operands)
{
	const struct ember_capture_options *options = &scope->options;
	scope_fill_options(scope);
	scope->command = operands[0] ? operands : NULL;

	int kinds = !!scope->pids + !!options->cgroup + options->all_processes;
	if (kinds > 1)
		command_misused(command, "give only one of -p, --cgroup and -a");
	if (options->no_children && (!scope->pids || scope->command))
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
	arrfree(scope->pids);
	arrfree(scope->probes);
	arrfree(scope->conditions);
}

// Signals are blocked rather than handled or ignored, so that the command inherits nothing.
static struct ember_error *catch_signals(struct session *session)
{
	static const int stops[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	for (size_t i = 0; i < COUNT_OF(stops); i++) {
		// nohup means it. A shell ignores the others for any job that it starts with &.
		struct sigaction action;
		sigaction(stops[i], NULL, &action);
		if (stops[i] != SIGHUP || action.sa_handler != SIG_IGN)
			sigaddset(&set, stops[i]);
	}
	session->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);

	// These two become errors of the write that raised them.
	sigaddset(&set, SIGPIPE);
	sigaddset(&set, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return session->signal_fd < 0 ? error_errno("cannot wait for signals") : NULL;
}

static bool is_from_command(const struct session *session, pid_t sender)
{
	for (int depth = 0; depth < 64 && sender > 0 && sender != session->child; depth++)
		sender = (pid_t)procfs_status(sender, "PPid");
	return sender == session->child;
}

// While a command runs, signals are its business. The terminal has sent it Ctrl-C already, and so
// has its own `kill 0`. What another process sent is passed on.
bool session_is_interrupted(struct session *session)
{
	bool is_interrupted = false;
	struct signalfd_siginfo signal;
	while (read(session->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGCHLD)
			continue;
		if (!session->child) {
			is_interrupted = true;
		} else if (session->is_child_detached) {
			// Nothing else at this terminal can end one that takes no notice.
			session->forwarded += signal.ssi_signo != SIGHUP;
			kill(-session->child,
			     session->forwarded > 2 ? SIGKILL : (int)signal.ssi_signo);
			is_interrupted = true;
		} else if (signal.ssi_code == SI_KERNEL
				   ? signal.ssi_signo == SIGHUP
				   : !is_from_command(session, (pid_t)signal.ssi_pid)) {
			kill(session->child, (int)signal.ssi_signo);
			// One that takes no notice must not keep the recording from being finished.
			is_interrupted |= ++session->forwarded > 1;
		}
	}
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
	if (!session->child || waitpid(session->child, &status, WNOHANG) <= 0)
		return false;
	session->child = 0;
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

		struct pollfd waits[] = { { fd, POLLIN, 0 }, { session->signal_fd, POLLIN, 0 } };
		ppoll(waits, COUNT_OF(waits), &(struct timespec){ left / SECOND, left % SECOND },
		      NULL);
	}
}

bool session_wait(struct session *session, int fd, int timeout_ms)
{
	if (reap_child(session))
		return false;
	struct pollfd waits[] = { { fd, POLLIN, 0 }, { session->signal_fd, POLLIN, 0 } };
	poll(waits, COUNT_OF(waits), timeout_ms);
	session_is_interrupted(session);
	reap_child(session);
	return session->child;
}

int session_run(const struct command *command, const struct scope *scope,
		const struct consumer *consumer)
{
	struct session session = { .is_child_detached = scope->is_command_detached };
	int fd = -1,
	    status = command_status(command, catch_signals(&session)
						     ?: consumer->start(consumer->context, &fd));

	if (!status && scope->command) {
		struct ember_error *error =
			consumer->run(consumer->context, scope->command, &session.child);
		if (error)
			status = ember_error_code(error) == ENOENT ? EXIT_NOT_FOUND
								   : EXIT_CANNOT_EXECUTE;
		command_status(command, error);
	}
	if (!status)
		status = command_status(command, capture(&session, scope, consumer, fd));

	consumer->release(consumer->context);
	if (session.child && !reap_child(&session))
		say("the command runs on, unrecorded");
	while (session.child)
		session_wait(&session, -1, -1);
	close_fd(&session.signal_fd);
	return status ?: session.child_status;
}
