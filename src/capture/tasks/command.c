#include "capture/tasks/command.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "capture/loader/own_limits.h"

static void environment_free(struct string_array *environment)
{
	array_each(entry, *environment)
		free(*entry);
	array_free(environment);
}

static void environment_set(struct string_array *environment, const char *name, const char *value)
{
	for (size_t i = environment->count; i-- > 0;) {
		char *entry = environment->items[i];
		if (strncmp(entry, name, strlen(name)) == 0 && entry[strlen(name)] == '=') {
			free(entry);
			array_remove(environment, i);
		}
	}
	array_push(environment, string_format("%s=%s", name, value));
}

// The user's own options come later, and so prevail.
static void environment_prepend(struct string_array *environment, const char *name,
				const char *options)
{
	OWNED(free)
	char *value = string_format("%s%s%s", options, getenv(name) ? " " : "", getenv(name) ?: "");
	environment_set(environment, name, value);
}

// Returns an array that ends with NULL. sudo has set these variables for root.
static struct string_array environment_for(const struct launch *launch)
{
	const struct user *user = launch->user;
	struct string_array environment = { 0 };
	for (char **entry = environ; *entry; entry++)
		array_push(&environment, string_copy(*entry));
	if (user && user->name) {
		environment_set(&environment, "HOME", user->home);
		environment_set(&environment, "USER", user->name);
		environment_set(&environment, "LOGNAME", user->name);
		environment_set(&environment, "SHELL", user->shell);
	}
	if (launch->names_jit_code) {
		// Not --perf-basic-prof-only-functions: other code that reused a dead function's
		// address would then get that function's name.
		environment_prepend(&environment, "NODE_OPTIONS",
				    "--perf-basic-prof --interpreted-frames-native-stack");
		environment_prepend(&environment, "JAVA_TOOL_OPTIONS",
				    "-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer "
				    "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit");
	}
	array_push(&environment, NULL);
	return environment;
}

static void change_terminal(int fd)
{
	// Without a controlling terminal, not even /dev/tty reaches the screen or the keys.
	setsid();
	if (isatty(STDIN_FILENO))
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	if (isatty(STDERR_FILENO))
		dup2(fd, STDERR_FILENO);
	dup2(fd, STDOUT_FILENO);
}

// Returns only on failure, with errno set.
static void become_command(const struct launch *launch, char *const environment[],
			   const struct own_limits *limits)
{
	if (launch->terminal_fd)
		change_terminal(launch->terminal_fd);
	setrlimit(RLIMIT_NOFILE, &limits->open_files);
	setrlimit(RLIMIT_MEMLOCK, &limits->locked_memory);
	prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	if (launch->user && !user_become(launch->user))
		return;
	sigset_t none;
	sigemptyset(&none);
	if (launch->prepare)
		launch->prepare(launch->prepare_context);
	else
		sigprocmask(SIG_SETMASK, &none, NULL);
	execvpe(launch->argv[0], launch->argv, environment);
}

static char *search_path(const char *name, bool (*will_do)(const char *file))
{
	OWNED(free) char *path = string_copy(getenv("PATH") ?: "/bin:/usr/bin");
	char *rest = path;
	for (const char *directory; (directory = strsep(&rest, ":"));) {
		OWNED(free) char *file = string_format("%s/%s", *directory ? directory : ".", name);
		if (will_do(file))
			return TAKE(file);
	}
	return NULL;
}

static bool exists(const char *file)
{
	return access(file, F_OK) == 0;
}

static bool is_program(const char *file)
{
	struct stat status;
	return stat(file, &status) == 0 && S_ISREG(status.st_mode) &&
	       faccessat(AT_FDCWD, file, X_OK, AT_EACCESS) == 0;
}

char *command_find(const char *name)
{
	if (!strchr(name, '/'))
		return search_path(name, is_program);
	return is_program(name) ? string_copy(name) : NULL;
}

// execvpe() reports a directory on PATH that the user cannot enter as if it held the program.
static bool is_on_path(const char *name)
{
	OWNED(free) char *file = search_path(name, exists);
	return file;
}

static struct ember_error *exec_error(const char *name, int code)
{
	if (code == ENOENT && strpbrk(name, " |;&") && access(name, F_OK) < 0)
		return error_new(
			ENOENT,
			"'%s': command not found; to run a line of shell, put sh -c before it",
			name);
	if (!strchr(name, '/') && (code == ENOENT || code == EACCES) && !is_on_path(name))
		return error_new(
			ENOENT, "%s: command not found%s", name,
			getenv("SUDO_USER")
				? "; sudo resets PATH, so try: sudo -E env \"PATH=$PATH\" emberline ..."
				: "");
	return error_new(code, "cannot run %s: %s", name, strerror(code));
}

struct ember_error *command_start(const struct launch *launch, pid_t *ret)
{
	struct own_limits limits = own_limits_of_program();
	CLEANUP(environment_free) struct string_array environment = environment_for(launch);
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno("cannot make a pipe");
	CLEANUP(close_fd) int reader = ends[0];
	CLEANUP(close_fd) int writer = ends[1];

	pid_t pid = fork();
	if (pid < 0)
		return error_errno("cannot start %s", launch->argv[0]);
	if (pid == 0) {
		become_command(launch, environment.items, &limits);
		int code = errno;
		_exit(write(writer, &code, sizeof(code)) < 0 ? 126 : 127);
	}

	int code;
	close_fd(&writer);
	if (TEMP_FAILURE_RETRY(read(reader, &code, sizeof(code))) == sizeof(code)) {
		TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
		return exec_error(launch->argv[0], code);
	}
	*ret = pid;
	return NULL;
}
