// Where the time went, by the samples and the waits.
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

void report_print_samples(const struct report *report)
{
	if (!report->profile->samples)
		return;
	// Every wait ends in the scheduler, so only its paths say anything.
	if (report->profile->metric.is_sampled) {
		display_heading("Top functions (self, then with callees); %s is in the kernel",
				share(report, report->hot.in_kernel).text);
		print_functions(report, report->hot.functions);
	}
	if (report->hot.scripts.count) {
		display_heading(
			"Top interpreted and generated functions (with the native code that they call, then with all callees)");
		print_functions(report, report->hot.scripts);
	}
	if (report->profile->metric.is_sampled)
		print_paths(report);
	if (report->branches.count)
		print_branches(report);
}

void report_print_waits(const struct report *report)
{
	const struct profile *waits = report->waiting.profile;
	if (!waits)
		return;
	uint64_t complete = profile_count(waits, STACK_COMPLETE),
		 incomplete = profile_count(waits, STACK_INCOMPLETE);
	display_heading("Blocked: %s, with %s of stacks complete; %s of it in --thread %s",
			display_duration(microseconds_ns(waits->weight)).text,
			display_percent((double)complete, (double)(complete + incomplete)).text,
			display_duration(microseconds_ns(report->busy_waits->weight)).text,
			report->selection.thread ?: "busy");
	for (size_t i = 0; i < SHOWN(report, report->hot_waits.paths); i++) {
		const struct hot_path *path = &report->hot_waits.paths.items[i];
		OWNED(free) char *line = describe_path(path);
		display_row("%9s  %s", display_duration(microseconds_ns(path->samples)).text, line);
	}
	array_each(frame, waits->frames) {
		if (frame->lines.count &&
		    strcmp(frame->lines.items->function, "runtime.mcall") == 0) {
			display_line(
				"  These are waits of threads. A goroutine that Go has parked holds none, and is not seen.");
			break;
		}
	}
}
