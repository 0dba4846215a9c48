#include "export.h"

#include <strings.h>

#include "analysis/losses.h"
#include "base/memory.h"
#include "export/export.h"
#include "narrow.h"
#include "output.h"

static const struct format {
	const char *name;
	struct ember_error *(*write)(const struct export_input *input, FILE *out);
	unsigned traits;
	const char *extensions[4];
} formats[] = {
#define X(name, traits, ...) { #name, export_##name, traits, { __VA_ARGS__ } },
	EXPORT_FORMATS(X)
#undef X
};

#define X(name, ...) "|" #name
static const char *const format_names = &EXPORT_FORMATS(X)[1];
#undef X

static const char *parse_format(const char *text, void *target)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (strcasecmp(text, formats[i].name) == 0) {
			*(const struct format **)target = &formats[i];
			return NULL;
		}
	}
	return format_names;
}

static const struct format *format_of_path(const char *path)
{
	size_t length = strlen(path);
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		for (const char *const *end = formats[i].extensions; *end; end++)
			if (length >= strlen(*end) &&
			    strcasecmp(path + length - strlen(*end), *end) == 0)
				return &formats[i];
	return NULL;
}

static struct ember_error *export(const char *path, struct selection *selection,
				  const struct format *format, const char *out_path)
{
	TRY(output_check_apart(out_path, path));
	bool shows_time = format->traits & FORMAT_SHOWS_TIME;
	// The page has both metrics, and only opens on the chosen one.
	CLEANUP(export_input_deinit)
	struct export_input input = { .first_metric = selection->metric };
	if (format->write == export_html)
		selection->metric = METRIC_CPU;
	TRY(export_input_load(path, selection, shows_time ? EXPORT_TIMELINE : EXPORT_STACKS,
			      &input));
	if (!input.profile->samples && !shows_time)
		say("there are no samples to export");
	OWNED(free) char *warning = losses_warning(input.reader);
	if (warning)
		say("%s: %s", path, warning);

	FILE *out;
	TRY(output_open(out_path, sudo_user(), shows_time ? 0600 : 0666, &out));
	OWNED(ember_error_destroy) struct ember_error *error = format->write(&input, out);
	TRY(output_close(out, out_path));
	return TAKE(error);
}

struct ember_error *export_as(const char *format_name, const char *path,
			      struct selection *selection, const char *out_path)
{
	const struct format *format = NULL;
	parse_format(format_name, &format);
	return export(path, selection, format, out_path);
}

int command_export(const struct command *command, int argc, char **argv)
{
	const struct format *format = NULL;
	const char *out_path = NULL;
	CLEANUP(selection_deinit) struct selection selection = { 0 };
	const struct option_spec specs[] = {
		{ 'f', "format", "FORMAT", parse_format, &format, format_names },
		{ 'o', "output", "OUT", parse_string, &out_path,
		  "where to write; its extension can give the format" },
		NARROWING_OPTIONS(selection),
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	options_expect(command, operands, 0, 1);

	format = format ?: out_path ? format_of_path(out_path) : NULL;
	if (!format)
		command_misused(command, "choose a format with --format %s", format_names);
	if ((format->traits & FORMAT_IS_BINARY) && !out_path && isatty(STDOUT_FILENO))
		command_misused(command, "%s is not text; give -o FILE", format->name);
	return command_status(
		command, export(operands[0] ?: DEFAULT_RECORDING, &selection, format, out_path));
}
