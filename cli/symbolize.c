#include "store/symbolize.h"

#include "base/memory.h"
#include "display.h"
#include "options.h"
#include "output.h"

static void report(void *context, const char *path, const char *source, size_t named, size_t frames)
{
	*(bool *)context |= !source;
	if (!source)
		display_line("%6zu of %-6zu %s: no file with its build ID was found", named, frames,
			     path);
	else if (strcmp(source, path) == 0)
		display_line("%6zu of %-6zu %s", named, frames, path);
	else
		display_line("%6zu of %-6zu %s, from %s", named, frames, path, source);
	fflush(stdout);
}

static const char *parse_search_path(const char *text, void *target)
{
	const char ***paths = target;
	arrput(*paths, text);
	return *text ? NULL : "a file or folder";
}

static struct ember_error *symbolize(const char *path, const char **search_paths)
{
	bool lacks_files = false;
	OWNED(user_destroy) struct user *user = NULL;
	TRY(user_create(sudo_user(), &user));
	TRY(symbolize_recording(path, &(struct symbolize_options){ .search_paths = search_paths,
								   .user = user,
								   .report = report,
								   .context = &lacks_files }));
	if (lacks_files)
		say("to name the rest, give --search with the binaries or debug files, or set DEBUGINFOD_URLS");
	return NULL;
}

int command_symbolize(const struct command *command, int argc, char **argv)
{
	OWNED_ARRAY const char **search_paths = NULL;
	const struct option_spec specs[] = {
		{ 's', "search", "PATH", parse_search_path, &search_paths,
		  "a file or folder in which to look too; can be repeated" },
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	options_expect(command, operands, 0, 1);
	return command_status(command, symbolize(operands[0] ?: DEFAULT_RECORDING, search_paths));
}
