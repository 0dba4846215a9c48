#include "top/terminal.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <term.h>
#include <termios.h>

#include "base/memory.h"
#include "capture/loader/privileges.h"
#include "top/canvas.h"

#define ESCAPE_DELAY_MS 50

struct terminal {
	FILE *keys;
	SCREEN *screen; // NULL until it is first entered
	int signal_fd;
	int guard_fd; // told each time that the terminal is entered or left
	bool is_entered;
};

static void restore(const struct termios *modes)
{
	// The shell may have been quicker, and set modes of its own.
	struct termios now;
	if (tcgetattr(STDOUT_FILENO, &now) == 0 && !(now.c_lflag & ISIG))
		tcsetattr(STDOUT_FILENO, TCSANOW, modes);
	const char *sequences[] = { exit_attribute_mode, keypad_local, cursor_normal,
				    exit_ca_mode };
	for (size_t i = 0; i < COUNT_OF(sequences); i++)
		if (sequences[i])
			putp(sequences[i]);
	fflush(stdout);
}

// Runs in a process of its own, which outlives a crash or kill -9. It puts the terminal right, and
// passes on what the command still writes, whose writes would otherwise fail.
__attribute__((noreturn)) static void guard(int fd, const struct termios *modes,
					    struct transcript *transcript)
{
	setsid();
	prctl(PR_SET_NAME, "emberline-guard");
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (privileges_are_borrowed())
		privileges_drop();
	bool is_entered = false;
	while (TEMP_FAILURE_RETRY(read(fd, &is_entered, sizeof(is_entered))) > 0)
		;
	if (is_entered)
		restore(modes);
	transcript_relay(transcript);
	_exit(0);
}

static struct ember_error *start_guard(struct terminal *terminal, struct transcript *transcript)
{
	struct termios modes;
	int ends[2];
	if (tcgetattr(STDOUT_FILENO, &modes) < 0 || pipe2(ends, O_CLOEXEC) < 0)
		return error_errno("cannot prepare the terminal");
	CLEANUP(close_fd) int reader = ends[0];
	terminal->guard_fd = ends[1];
	pid_t pid = fork();
	if (pid == 0) {
		close(terminal->guard_fd);
		guard(reader, &modes, transcript);
	}
	return pid < 0 ? error_errno("cannot prepare the terminal") : NULL;
}

// A serial line, or a new pseudo-terminal, has no size.
static bool get_window(struct winsize *ret)
{
	return ioctl(STDOUT_FILENO, TIOCGWINSZ, ret) == 0 && ret->ws_row && ret->ws_col;
}

static struct ember_error *prepare(struct terminal *terminal, struct transcript *transcript)
{
	if (!isatty(STDOUT_FILENO))
		return error_new(
			ENOTTY,
			"top needs a terminal, and standard output is not one; use emberline record");
	terminal->keys = isatty(STDIN_FILENO) ? fdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3), "r")
					      : fopen("/dev/tty", "re");
	if (!terminal->keys)
		return error_errno("top needs a terminal to read keys from");

	// A stale LINES would make ncurses confine scrolling to that many, and leave it so.
	struct winsize window;
	if (get_window(&window)) {
		use_env(false);
		use_tioctl(true);
	}
	int problem;
	if (setupterm(NULL, STDOUT_FILENO, &problem) != OK || !cursor_address)
		return error_new(
			ENOTTY,
			"cannot draw on a terminal of type '%s'; set TERM, such as TERM=xterm-256color",
			getenv("TERM") ?: "");
	// Text is UTF-8 here as in every other command, whatever sudo has left of the locale.
	if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C.UTF-8");
	TRY(start_guard(terminal, transcript));
	del_curterm(cur_term);

	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGWINCH);
	sigaddset(&set, SIGTSTP);
	sigaddset(&set, SIGCONT);
	sigprocmask(SIG_BLOCK, &set, NULL);
	terminal->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return terminal->signal_fd < 0 ? error_errno("cannot wait for signals") : NULL;
}

struct ember_error *terminal_create(struct transcript *transcript, struct terminal **ret)
{
	struct terminal *terminal = NEW(struct terminal);
	terminal->signal_fd = terminal->guard_fd = -1;
	struct ember_error *error = prepare(terminal, transcript);
	if (error)
		terminal_destroy(terminal);
	else
		*ret = terminal;
	return error;
}

void terminal_destroy(struct terminal *terminal)
{
	if (!terminal)
		return;
	terminal_leave(terminal);
	if (terminal->screen)
		delscreen(terminal->screen);
	if (terminal->keys)
		fclose(terminal->keys);
	close_fd(&terminal->signal_fd);
	close_fd(&terminal->guard_fd);
	free(terminal);
}

static void set_entered(struct terminal *terminal, bool is_entered)
{
	terminal->is_entered = is_entered;
	if (write(terminal->guard_fd, &is_entered, sizeof(is_entered)) < 0)
		close_fd(&terminal->guard_fd);
}

static void fit_window(void)
{
	struct winsize window;
	if (get_window(&window))
		resize_term(window.ws_row, window.ws_col);
	clearok(curscr, true);
}

struct ember_error *terminal_enter(struct terminal *terminal)
{
	// ncurses installs no handler for a signal that it finds ignored.
	sighandler_t on_stop = signal(SIGTSTP, SIG_IGN);
	set_entered(terminal, true);
	terminal->screen = newterm(NULL, stdout, terminal->keys);
	signal(SIGTSTP, on_stop);
	if (!terminal->screen) {
		set_entered(terminal, false);
		return error_new(ENOTTY, "cannot draw on this terminal");
	}
	raw();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	canvas_init();
	fit_window();
	return NULL;
}

void terminal_leave(struct terminal *terminal)
{
	if (!terminal->is_entered)
		return;
	endwin();
	set_entered(terminal, false);
}

int terminal_key_fd(const struct terminal *terminal)
{
	return fileno(terminal->keys);
}

int terminal_signal_fd(const struct terminal *terminal)
{
	return terminal->signal_fd;
}

// `target` is as for kill().
static void suspend(struct terminal *terminal, pid_t command, pid_t target)
{
	terminal_leave(terminal);
	// SIGTSTP does nothing to a group whose parent is in another session.
	if (command)
		kill(-command, SIGSTOP);

	sigset_t stops, before;
	sigemptyset(&stops);
	sigaddset(&stops, SIGTSTP);
	sigaddset(&stops, SIGTTOU);
	kill(target, SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stops, &before);
	// After `bg`, this stops us again until we are in the foreground.
	tcdrain(STDOUT_FILENO);
	pthread_sigmask(SIG_SETMASK, &before, NULL);

	if (command)
		kill(-command, SIGCONT);
	set_entered(terminal, true);
	refresh();
	fit_window();
}

void terminal_suspend_job(struct terminal *terminal, pid_t command)
{
	suspend(terminal, command, 0);
}

void terminal_handle_signals(struct terminal *terminal, pid_t command)
{
	struct signalfd_siginfo signal;
	while (read(terminal->signal_fd, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo == SIGTSTP)
			suspend(terminal, command, getpid());
		// After a SIGSTOP, the shell has had the terminal.
		if (signal.ssi_signo == SIGCONT)
			reset_prog_mode();
		fit_window();
	}
}
