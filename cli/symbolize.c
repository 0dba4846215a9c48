#include "store/symbolize.h"

#include "base/memory.h"
#include "display.h"
#include "options.h"
#include "output.h"

static void report(void *context, const struct symbolized *object)
{
	bool is_elsewhere = object->source && strcmp(object->source, object->path) != 0;
	const char *note = !object->has_build_id
				   ? ": it has no build ID, so it cannot be found again"
			   : !object->source ? ": no file with its build ID was found"
			   : !object->named  ? ": found, but stripped"
					     : "";
	*(bool *)context |= object->has_build_id && object->named < object->frames;
	display_line("named %zu of %zu frames in %s%s%s%s", object->named, object->frames,
		     object->path, is_elsewhere ? ", having read " : "",
		     is_elsewhere ? object->source : "", note);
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
