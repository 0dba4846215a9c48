// Where the CPU time went, by the samples.
#include "base/memory.h"
#include "display.h"
#include "report/report.h"

#define FUNCTION_WIDTH 70
#define PATH_STEP_WIDTH 36

static struct figure share(const struct report *report, uint64_t samples)
{
	return display_percent((double)samples, (double)report->profile->samples);
}

static void print_functions(const struct report *report)
{
	display_heading("Top functions (self, then with callees)");
	for (size_t i = 0;
	     i < SHOWN(report, report->hot.functions) && report->hot.functions[i].self; i++) {
		const struct hot_function *function = &report->hot.functions[i];
		OWNED(free) char *name = display_shortened(function->label->name, FUNCTION_WIDTH);
		display_line("%7s %7s  %-40s  %s", share(report, function->self).text,
			     share(report, function->total).text, name, function->label->object);
	}
}

static void print_paths(const struct report *report)
{
	display_heading("Top call paths (from the leaf)");
	for (size_t i = 0; i < SHOWN(report, report->hot.paths); i++) {
		const struct hot_path *path = &report->hot.paths[i];
		OWNED(free) char *line = string_format("%s:", path->key.program->name);
		for (size_t depth = 0; depth < HOT_PATH_DEPTH && path->key.calls[depth]; depth++) {
			OWNED(free)
			char *name =
				display_shortened(path->key.calls[depth]->name, PATH_STEP_WIDTH);
			string_append(&line, "%s %s", depth ? " <" : "", name);
		}
		display_line("%7s  %s", share(report, path->samples).text, line);
	}
}

void report_print_samples(const struct report *report)
{
	if (!report->profile->samples)
		return;
	print_functions(report);
	print_paths(report);
}
