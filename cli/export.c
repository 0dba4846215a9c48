#include "export.h"

#include "analysis/recorded_verdict.h"
#include "base/memory.h"
#include "export/export.h"
#include "narrow.h"
#include "output.h"

static const char *parse_format(const char *text, void *target)
{
	return (*(const struct export_format **)target = export_format_named(text))
		       ? NULL
		       : export_format_names;
}

static struct ember_error *export(const char *path, struct selection *selection,
				  const struct export_format *format, const char *out_path,
				  bool embeds_source)
{
	TRY(output_check_apart(out_path, path));
	bool shows_time = format->traits & FORMAT_SHOWS_TIME;
	CLEANUP(export_input_deinit)
	struct export_input input = { .embeds_source = embeds_source, .source_user = sudo_user() };
	if (format->write == export_html && metric_names_waits(selection->metric))
		input.first_waits = TAKE(selection->metric);
	TRY(export_input_load(path, selection, shows_time ? EXPORT_TIMELINE : EXPORT_STACKS,
			      &input));
	if (!input.profile->samples && !shows_time)
		say("there are no %s to export",
		    input.profile->metric.call_weight ? "calls" : "samples");
	OWNED(free) char *left_out = profile_left_out(input.profile);
	if (left_out)
		say("%s", left_out);
	OWNED(free) char *warning = verdict_warning(input.reader);
	if (warning)
		say("%s: %s", path, warning);
	if ((selection->period.since_ns || selection->period.until_ns) &&
	    reader_info(input.reader, "open_interval"))
		say("%s", reader_info(input.reader, "open_interval"));

	FILE *out;
	TRY(output_open(out_path, sudo_user(), shows_time ? 0600 : 0666, &out));
	OWNED(ember_error_destroy) struct ember_error *error = format->write(&input, out);
	TRY(output_close(out, out_path));
	return TAKE(error);
}

struct ember_error *export_page(const char *path, struct selection *selection, const char *out_path,
				bool embeds_source)
{
	return export(path, selection, export_format_named("html"), out_path, embeds_source);
}

int command_export(const struct command *command, int argc, char **argv)
{
	const struct export_format *format = NULL;
	const char *out_path = NULL;
	bool embeds_source = false;
	CLEANUP(selection_deinit) struct selection selection = { 0 };
	const struct option_spec specs[] = {
		{ 'f', "format", "FORMAT", parse_format, &format, export_format_names },
		{ 'o', "output", "OUT", parse_string, &out_path,
		  "where to write; its extension can give the format" },
		EMBED_SOURCE_OPTION(embeds_source),
		NARROWING_OPTIONS(selection),
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	options_expect(command, operands, 0, 1);

	format = format ?: out_path ? export_format_of_path(out_path) : NULL;
	if (!format)
		command_misused(command, "choose a format with --format %s", export_format_names);
	if (embeds_source && format->write != export_html)
		command_misused(command,
				"only the html format can hold source; drop --embed-source");
	if ((format->traits & FORMAT_IS_BINARY) && !out_path && isatty(STDOUT_FILENO))
		command_misused(command, "%s is not text; give -o FILE", format->name);
	return command_status(command, export(operands[0] ?: DEFAULT_RECORDING, &selection, format,
					      out_path, embeds_source));
}
