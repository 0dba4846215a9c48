#include "relay.h"

#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/procfs.h"

// One Ctrl-C may arrive twice within this time, from the terminal and from sudo.
#define ECHO_TIME (300 * MILLISECOND)

enum role {
	ROLE_END, // asks a job to end
	ROLE_FATAL, // fatal by default, though the job may give it a meaning
	ROLE_FAULT, // like ROLE_FATAL, but it also dumps core by default
	ROLE_WRITE, // says that a write failed
	ROLE_STOP,
	ROLE_TERMINAL, // the rest of job control, and the window's size
	ROLE_HARMLESS,
	ROLE_CHILD,
};

static enum role role_of(int number)
{
	switch (number) {
	case SIGINT:
	case SIGTERM:
	case SIGHUP:
	case SIGQUIT:
		return ROLE_END;
	case SIGABRT:
	case SIGBUS:
	case SIGFPE:
	case SIGILL:
	case SIGSEGV:
	case SIGSYS:
	case SIGTRAP:
		return ROLE_FAULT;
	case SIGPIPE:
	case SIGXFSZ:
		return ROLE_WRITE;
	case SIGTSTP:
	case SIGTTIN:
	case SIGTTOU:
		return ROLE_STOP;
	case SIGCONT:
	case SIGWINCH:
		return ROLE_TERMINAL;
	case SIGURG:
		return ROLE_HARMLESS;
	case SIGCHLD:
		return ROLE_CHILD;
	default:
		return ROLE_FATAL;
	}
}

static bool is_taken(const struct relay *relay, const struct inheritance *inheritance, int number)
{
	// The C library keeps a few for itself, and a sanitizer may have handlers.
	struct sigaction action;
	if (sigaction(number, NULL, &action) < 0 ||
	    (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN))
		return false;

	switch (role_of(number)) {
	case ROLE_FATAL:
		return relay->has_command || !(sigismember(&inheritance->ignored, number) ||
					       sigismember(&inheritance->blocked, number));
	case ROLE_FAULT: // a real fault of ours kills us although its signal is blocked
	case ROLE_HARMLESS:
		return relay->has_command;
	case ROLE_STOP:
	case ROLE_TERMINAL: // with a detached command, `top` handles these itself
		return relay->has_command && !relay->is_detached;
	default:
		return true;
	}
}

struct ember_error *relay_open(struct relay *relay, const struct inheritance *inheritance)
{
	// An ignored SIGHUP comes from nohup, and is honoured. Ignored SIGINT and SIGQUIT are not,
	// since a shell ignores them for any job that it starts with &.
	relay->ignores_hangup = sigismember(&inheritance->ignored, SIGHUP);
	sigemptyset(&relay->early);
	signal(SIGCHLD, SIG_DFL);

	sigset_t set;
	sigemptyset(&set);
	for (int number = 1; number < NSIG; number++)
		if (is_taken(relay, inheritance, number))
			sigaddset(&set, number);
	sigprocmask(SIG_BLOCK, &set, NULL);
	relay->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return relay->fd < 0 ? error_errno("cannot wait for signals") : NULL;
}

void relay_expect_command(struct relay *relay)
{
	sigpending(&relay->early);
}

static bool is_from_command(const struct relay *relay, pid_t sender)
{
	for (int depth = 0; depth < 64 && sender > 0 && sender != relay->command; depth++)
		sender = (pid_t)procfs_status(sender, "PPid");
	return sender == relay->command;
}

// Whether to pass a signal on. The command already has those that it sent itself, as with `kill 0`,
// and those from the terminal, unless they came before it started. Of the kernel's other signals,
// only SIGHUP concerns it.
static bool is_for_command(struct relay *relay, const struct signalfd_siginfo *signal)
{
	int number = (int)signal->ssi_signo;
	bool is_early = sigismember(&relay->early, number);
	sigdelset(&relay->early, number);
	if (signal->ssi_code <= 0)
		return !is_from_command(relay, (pid_t)signal->ssi_pid);
	return number == SIGHUP ||
	       (is_early && (role_of(number) == ROLE_END || role_of(number) == ROLE_STOP));
}

static void pass_on(const struct relay *relay, const struct signalfd_siginfo *signal)
{
	if (signal->ssi_code == SI_QUEUE)
		sigqueue(relay->command, (int)signal->ssi_signo,
			 (union sigval){ .sival_ptr = (void *)(uintptr_t)signal->ssi_ptr });
	else
		kill(relay->command, (int)signal->ssi_signo);
}

static void handle(struct relay *relay, const struct signalfd_siginfo *signal)
{
	int number = (int)signal->ssi_signo;
	enum role role = role_of(number);
	// A write of our own that raised a signal has also returned an error.
	if (role == ROLE_CHILD || (role == ROLE_WRITE && (pid_t)signal->ssi_pid == getpid()))
		return;
	if (role == ROLE_STOP || number == SIGCONT)
		relay->stop_signal = role == ROLE_STOP ? number : 0;
	// Our own CPU time has run out, and SIGKILL may follow.
	relay->wants_end |= number == SIGXCPU && signal->ssi_code > 0;

	bool asks_to_end = role == ROLE_END && !(number == SIGHUP && relay->ignores_hangup);
	bool is_request = asks_to_end || (role == ROLE_FATAL && !relay->has_command);
	if (is_request && !relay->was_asked_to_end) {
		relay->was_asked_to_end = true;
		relay->first_request = number;
		relay->first_request_ns = monotonic_ns();
	}
	if (!relay->command) {
		relay->wants_end |=
			is_request && !(relay->defers_end &&
					monotonic_ns() - relay->first_request_ns < ECHO_TIME);
	} else if (asks_to_end && relay->is_detached) {
		// The terminal cannot reach a detached command, so if it ignores two requests, the
		// third kills it.
		relay->end_requests += number != SIGHUP;
		kill(-relay->command, relay->end_requests > 2 ? SIGKILL : number);
		relay->wants_end = true;
	} else if (is_for_command(relay, signal)) {
		pass_on(relay, signal);
		// A second request ends the capture, even if the command ignores both.
		relay->wants_end |= asks_to_end && ++relay->end_requests > 1;
	}
}

static bool is_stopped(pid_t child)
{
	siginfo_t state = { 0 };
	return waitid(P_PID, (id_t)child, &state, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
	       state.si_pid;
}

// Returns once we are continued.
static void stop_self(int number)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, number);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

static void handle_pending(struct relay *relay)
{
	struct signalfd_siginfo signal;
	while (read(relay->fd, &signal, sizeof(signal)) == sizeof(signal))
		handle(relay, &signal);
}

void relay_tend(struct relay *relay)
{
	handle_pending(relay);
	// The shell sees only us, so we stop if and when the command does.
	if (relay->stop_signal && (!relay->command || is_stopped(relay->command))) {
		stop_self(relay->stop_signal);
		relay->stop_signal = 0;
		handle_pending(relay);
	}
}
