#include "recording/symbolize.h"

#include "base/clock.h"
#include "base/memory.h"
#include "display.h"
#include "options.h"
#include "output.h"
#include "progress_line.h"

struct symbolizer {
	struct progress_line progress;
	bool lacks_files;
};

static bool on_progress(void *context, const char *path, size_t done, size_t total)
{
	struct symbolizer *symbolizer = context;
	progress_line_show(&symbolizer->progress, "reading debug information %zu/%zu: %s", done + 1,
			   total, path);
	return true;
}

static void report(void *context, const struct symbolized *object)
{
	struct symbolizer *symbolizer = context;
	bool is_elsewhere = object->source && strcmp(object->source, object->path) != 0;
	const char *note = !object->has_build_id
				   ? ": it has no build ID, so it cannot be found again"
			   : !object->source ? ": no file with its build ID was found"
			   : !object->named  ? ": found, but stripped"
					     : "";
	symbolizer->lacks_files |= object->has_build_id && object->named < object->frames;
	progress_line_clear(&symbolizer->progress);
	display_line("named %zu of %zu frames in %s%s%s%s", object->named, object->frames,
		     object->path, is_elsewhere ? ", having read " : "",
		     is_elsewhere ? object->source : "", note);
	fflush(stdout);
}

static const char *parse_search_path(const char *text, void *target)
{
	struct text_array *paths = target;
	array_push(paths, text);
	return *text ? NULL : "a file or folder";
}

static struct ember_error *symbolize(const char *path, struct text_array search_paths)
{
	struct symbolizer symbolizer = { .progress.start_ns = monotonic_ns() };
	OWNED(user_destroy) struct user *user = NULL;
	TRY(user_create(sudo_user(), &user));
	struct symbolize_options options = { .search_paths = search_paths,
					     .user = user,
					     .report = report,
					     .progress = on_progress,
					     .context = &symbolizer };
	struct ember_error *error = symbolize_recording(path, &options);
	progress_line_clear(&symbolizer.progress);
	TRY(error);
	if (symbolizer.lacks_files)
		say("to name the rest, give --search with the binaries or debug files, or set DEBUGINFOD_URLS");
	return NULL;
}

int command_symbolize(const struct command *command, int argc, char **argv)
{
	OWNED_ARRAY struct text_array search_paths = { 0 };
	const struct option_spec specs[] = {
		{ 's', "search", "PATH", parse_search_path, &search_paths,
		  "a file or folder in which to look too; can be repeated" },
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	options_expect(command, operands, 0, 1);
	return command_status(command, symbolize(operands[0] ?: DEFAULT_RECORDING, search_paths));
}
