#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"
#include "capture/tasks/command.h"
#include "export.h"
#include "narrow.h"
#include "output.h"

// The browser outlives us, so its streams are redirected away from ours.
static char open_script[] =
	"b=${BROWSER%%:*}; b=${b%' %s'}; b=${b:-xdg-open}; "
	"command -v ${b%% *} >/dev/null || echo \"emberline: cannot find $b; open the page yourself\" >&2; "
	"exec $b \"$1\" </dev/null >/dev/null 2>&1";

static bool has_browser(void)
{
	return *(getenv("BROWSER") ?: "") || *(getenv("DISPLAY") ?: "") ||
	       *(getenv("WAYLAND_DISPLAY") ?: "");
}

static struct ember_error *open_in_browser(char *path)
{
	OWNED(user_destroy) struct user *user = NULL;
	TRY(user_create(sudo_user(), &user));
	// sudo removes XDG_RUNTIME_DIR, which the browser needs to reach the user's session.
	OWNED(free) char *session = user ? string_format("/run/user/%u", user->uid) : NULL;
	if (session && access(session, F_OK) == 0)
		setenv("XDG_RUNTIME_DIR", session, true);

	pid_t pid;
	char *argv[] = { "/bin/sh", "-c", open_script, "sh", path, NULL };
	return command_start(&(struct launch){ .argv = argv, .user = user }, &pid);
}

static struct ember_error *view(const char *path, struct selection *selection, const char *out_path)
{
	// Not in /tmp, which a confined browser cannot see.
	struct stat status;
	bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
	OWNED(free) char *beside = string_format("%s.html", is_folder ? "emberline" : path);
	TRY(export_as("html", path, selection, out_path ?: beside));
	OWNED(free) char *whole = realpath(out_path ?: beside, NULL);
	if (!whole)
		return error_errno("cannot find %s", out_path ?: beside);
	OWNED(free) char *printable = text_printable(whole);
	puts(printable);
	fflush(stdout);
	if (has_browser())
		return open_in_browser(whole);
	say("there is no display here; the page is one file, which any browser can open");
	return NULL;
}

int command_view(const struct command *command, int argc, char **argv)
{
	const char *out_path = NULL;
	CLEANUP(selection_deinit) struct selection selection = { 0 };
	const struct option_spec specs[] = {
		{ 'o', "output", "PAGE", parse_string, &out_path,
		  "where to write the page (FILE.html)" },
		NARROWING_OPTIONS(selection),
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	options_expect(command, operands, 0, 1);
	if (out_path && strcmp(out_path, "-") == 0)
		command_misused(
			command,
			"a browser needs a file; for standard output, use export --format html");
	return command_status(command,
			      view(operands[0] ?: DEFAULT_RECORDING, &selection, out_path));
}
