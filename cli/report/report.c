#include "report/report.h"

#include "options.h"

#define DEFAULT_ROWS 8

static void report_deinit(struct report *report)
{
	hot_spots_deinit(&report->hot);
	call_tree_destroy(report->tree);
	profile_destroy(report->profile);
	reader_close(report->reader);
}

static struct ember_error *run(const char *path, size_t rows, bool as_json)
{
	CLEANUP(report_deinit) struct report report = { .rows = rows };
	TRY(reader_open(path, &report.reader));
	TRY(profile_load(report.reader, NULL, &report.profile));
	report.tree = call_tree_create(report.profile);
	report.hot = hot_spots_find(report.tree);

	if (as_json) {
		report_print_json(&report);
	} else {
		report_print_summary(&report);
		report_print_samples(&report);
	}
	return NULL;
}

int command_report(const struct command *command, int argc, char **argv)
{
	bool as_json = false;
	uint64_t rows = DEFAULT_ROWS;
	const struct option_spec specs[] = {
		{ 0, "json", NULL, NULL, &as_json, "print JSON" },
		{ 'n', "rows", "N", parse_count, &rows, "how many rows each list has (8)" },
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	options_expect(command, operands, 0, 1);
	return command_status(command, run(operands[0] ?: DEFAULT_RECORDING, rows, as_json));
}
