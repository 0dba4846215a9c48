// Where the time went, by the rows of the chosen metric.
#include <inttypes.h>

#include "base/memory.h"
#include "display.h"
#include "report/report.h"

#define SHARES_WIDTH 17
#define FUNCTION_WIDTH 70
#define PATH_STEP_WIDTH 36
// A call path with under a hundredth of the samples says nothing.
#define NOTABLE_PATH_DIVISOR 100

static struct figure share(const struct report *report, uint64_t samples)
{
	return display_percent((double)samples, (double)report->calls->nodes.items[0].total);
}

static void print_functions(const struct report *report, struct hot_function_array functions)
{
	for (size_t i = 0; i < SHOWN(report, functions) && functions.items[i].self; i++) {
		const struct hot_function *function = &functions.items[i];
		OWNED(free)
		char *name = display_function(function->label->name,
					      display_room(SHARES_WIDTH, FUNCTION_WIDTH));
		display_row("%7s %7s  %-*s  %s", share(report, function->self).text,
			    share(report, function->total).text, display_field(name, 40), name,
			    function->label->object);
	}
}

static char *describe_path(const struct hot_path *path)
{
	char *line = string_format("%s:", path->key.program->name);
	for (size_t depth = 0; depth < HOT_PATH_DEPTH && path->key.calls[depth]; depth++) {
		OWNED(free)
		char *name = display_function(path->key.calls[depth]->name, PATH_STEP_WIDTH);
		string_append(&line, "%s %s", depth ? " <" : "", name);
	}
	return line;
}

static void print_paths(const struct report *report)
{
	for (size_t i = 0; i < SHOWN(report, report->hot.paths); i++) {
		const struct hot_path *path = &report->hot.paths.items[i];
		if (path->samples < report->calls->nodes.items[0].total / NOTABLE_PATH_DIVISOR)
			return;
		if (!i)
			display_heading("Top call paths (from the leaf)");
		OWNED(free) char *line = describe_path(path);
		display_row("%7s  %s", share(report, path->samples).text, line);
	}
}

char *report_place(const struct report *report, uint32_t frame)
{
	const struct profile_frame *found = &report->profile->frames.items[frame];
	const struct profile_line *line = &array_last(&found->lines);
	if (*line->file)
		return string_format("%s (%s:%" PRId64 ")", line->function, basename(line->file),
				     line->number);
	return string_format("%s (%#" PRIx64 ")", line->function, found->file_offset);
}

static void print_branches(const struct report *report)
{
	display_heading("Hottest branches (taken, then mispredicted)");
	for (size_t i = 0; i < SHOWN(report, report->branches); i++) {
		const struct hot_branch *branch = &report->branches.items[i];
		OWNED(free) char *from = report_place(report, branch->key.from);
		OWNED(free) char *to = report_place(report, branch->key.to);
		display_row(
			"%7s %7s  %s -> %s",
			display_percent((double)branch->count, (double)report->branch_count).text,
			display_percent((double)branch->mispredicted, (double)branch->count).text,
			from, to);
	}
}

static void print_waiting_functions(const struct report *report)
{
	display_heading(report->profile->metric.has_wakers
				? "Time blocked, by the function that ended it"
				: "Time blocked, by the function that waited");
	for (size_t i = 0; i < SHOWN(report, report->hot.working); i++) {
		const struct hot_function *function = &report->hot.working.items[i];
		OWNED(free) char *text = label_text(function->label);
		OWNED(free)
		char *name = display_function(text, display_room(SHARES_WIDTH + 2, FUNCTION_WIDTH));
		display_row("%7s %9s  %-*s  %s", share(report, function->self).text,
			    display_duration(microseconds_ns(function->self)).text,
			    display_field(name, 40), name, function->label->object);
	}
}

char *report_scheduler_note(const struct report *report)
{
	return report->hot.in_scheduler
		       ? string_format("%s in the scheduler is not listed",
				       share(report, report->hot.in_scheduler).text)
		       : NULL;
}

void report_print_samples(const struct report *report)
{
	if (!report->profile->samples)
		return;
	if (report->profile->metric.call_weight) {
		report_print_callers(report);
		print_paths(report);
		return;
	}
	if (!report->profile->metric.is_sampled) {
		print_waiting_functions(report);
		return;
	}
	OWNED(free) char *note = report_scheduler_note(report);
	display_heading("Top functions (self, then with callees); %s is in the kernel%s%s",
			share(report, report->hot.in_kernel).text, note ? ", and " : "",
			note ?: "");
	print_functions(report, report->hot.working);
	if (report->hot.scripts.count) {
		display_heading(
			"Top interpreted and generated functions (with the native code that they call, then with all callees)");
		print_functions(report, report->hot.scripts);
	}
	print_paths(report);
	if (report->branches.count)
		print_branches(report);
}
