#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/procfs.h"
#include "base/text.h"
#include "capture/tasks/command.h"
#include "export.h"
#include "narrow.h"
#include "output.h"

// The browser outlives us, so its streams are redirected away from ours.
static char open_script[] =
	"b=${BROWSER%%:*}; b=${b%' %s'}; b=${b:-xdg-open}; "
	"command -v ${b%% *} >/dev/null || echo \"emberline: cannot find $b; open the page yourself\" >&2; "
	"$b \"$1\" </dev/null >/dev/null 2>&1 &";

static bool is_sudo(pid_t pid)
{
	OWNED(free) char *name = procfs_read("/proc/%d/comm", pid);
	return name && strcmp(name, "sudo\n") == 0;
}

// The sudo among our ancestors that `user` started, or 0. Some versions keep the caller's real ID,
// and others are known only by their parent's.
static pid_t find_sudo(const struct user *user)
{
	pid_t child = 0, pid = getppid();
	while (pid && procfs_status(pid, "Uid") != user->uid) {
		child = pid;
		pid = (pid_t)procfs_status(pid, "PPid");
	}
	return !pid ? 0 : is_sudo(pid) ? pid : is_sudo(child) ? child : 0;
}

// Whether NAME=VALUE helps to choose a browser, or to reach the user's desktop.
static bool is_for_desktop(const char *variable)
{
	static const char *const starts[] = {
		"BROWSER=",
		"DISPLAY=",
		"WAYLAND_DISPLAY=",
		"XAUTHORITY=",
		"DBUS_SESSION_BUS_ADDRESS=",
		"DESKTOP_SESSION=",
		"XDG_",
		"KDE_",
		"PATH=",
	};
	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (strncmp(variable, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

// sudo removes most of those and replaces PATH, but its own process still has them. They are the
// user's to choose, so after this nothing may be run as root.
static void restore_desktop(const struct user *user)
{
	OWNED_ARRAY struct char_array list = procfs_read_list(find_sudo(user), "environ");
	for (size_t at = 0; at < list.count; at += strlen(list.items + at) + 1) {
		const char *variable = list.items + at, *equals = strchr(variable, '=');
		if (!equals || !is_for_desktop(variable))
			continue;
		OWNED(free) char *name = string_format("%.*s", (int)(equals - variable), variable);
		setenv(name, equals + 1, strcmp(name, "PATH") == 0);
	}
	OWNED(free) char *session = string_format("/run/user/%u", user->uid);
	if (access(session, F_OK) == 0)
		setenv("XDG_RUNTIME_DIR", session, false);
}

static bool has_browser(void)
{
	return *(getenv("BROWSER") ?: "") || *(getenv("DISPLAY") ?: "") ||
	       *(getenv("WAYLAND_DISPLAY") ?: "");
}

// Our terminal may close when we end, which would hang up on the browser.
static void leave_terminal(void *context __attribute__((unused)))
{
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setsid();
}

static struct ember_error *open_in_browser(char *path)
{
	OWNED(user_destroy) struct user *user = NULL;
	TRY(user_create(sudo_user(), &user));
	if (user)
		restore_desktop(user);
	if (!has_browser()) {
		say("there is no display here; the page is one file, which any browser can open");
		return NULL;
	}

	pid_t pid;
	char *argv[] = { "/bin/sh", "-c", open_script, "sh", path, NULL };
	TRY(command_start(&(struct launch){ .argv = argv, .user = user, .prepare = leave_terminal },
			  &pid));
	// The shell may have a complaint to print while there is still a terminal.
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return NULL;
}

static struct ember_error *view(const char *path, struct selection *selection, const char *out_path,
				bool embeds_source)
{
	// Not in /tmp, which a confined browser cannot see.
	struct stat status;
	bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
	OWNED(free) char *beside = string_format("%s.html", is_folder ? "emberline" : path);
	TRY(export_page(path, selection, out_path ?: beside, embeds_source));
	OWNED(free) char *whole = realpath(out_path ?: beside, NULL);
	if (!whole)
		return error_errno("cannot find %s", out_path ?: beside);
	OWNED(free) char *printable = text_printable(whole);
	puts(printable);
	fflush(stdout);
	return open_in_browser(whole);
}

int command_view(const struct command *command, int argc, char **argv)
{
	const char *out_path = NULL;
	bool embeds_source = false;
	CLEANUP(selection_deinit) struct selection selection = { 0 };
	const struct option_spec specs[] = {
		{ 'o', "output", "PAGE", parse_string, &out_path,
		  "where to write the page (FILE.html)" },
		EMBED_SOURCE_OPTION(embeds_source),
		NARROWING_OPTIONS(selection),
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	options_expect(command, operands, 0, 1);
	if (out_path && strcmp(out_path, "-") == 0)
		command_misused(
			command,
			"a browser needs a file; for standard output, use export --format html");
	return command_status(command, view(operands[0] ?: DEFAULT_RECORDING, &selection, out_path,
					    embeds_source));
}
