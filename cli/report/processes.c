// What ran, and what the command was waiting for.
#include "analysis/labels.h"
#include "base/memory.h"
#include "base/shell.h"
#include "base/text.h"
#include "display.h"
#include "report/report.h"

#define GRAPH_WIDTH 60
#define LABEL_WIDTH 44
// Lists of lesser things get this many fewer rows.
#define SHORT_LIST(report, array)                                               \
	(SHOWN(report, array) < ((report)->rows + 1) / 2 ? SHOWN(report, array) \
							 : ((report)->rows + 1) / 2)

static char *tagged_label(const struct report *report, uint32_t id)
{
	OWNED(free) char *label = process_label(report->processes, id);
	OWNED(free) char *shortened = display_shortened(label, 2 * LABEL_WIDTH);
	return string_format("#%u %s", id, shortened);
}

static int longest_on_path_first(const void *left, const void *right)
{
	const struct program_total *a = left, *b = right;
	return COMPARE(b->path_ns, a->path_ns) ?: strcmp(a->key, b->key);
}

static char *path_by_program(const struct report *report)
{
	enum {
		SHOWN_PROGRAMS = 4
	};
	OWNED_ARRAY ARRAY(struct program_total) programs = { 0 };
	array_each(program, report->findings.programs)
		if (program->path_ns)
			array_push(&programs, *program);
	array_sort(&programs, longest_on_path_first);

	char *text = NULL;
	for (size_t i = 0; i < programs.count && i < SHOWN_PROGRAMS; i++)
		string_append(&text, "%s%s %s", i ? ", " : "", programs.items[i].key,
			      display_percent((double)programs.items[i].path_ns,
					      (double)report->findings.path_ns)
				      .text);
	return text;
}

static int earliest_first(const void *left, const void *right, void *context)
{
	const struct process_node *nodes = context;
	const struct process_group *a = left, *b = right;
	return COMPARE(nodes[a->example].start_ns, nodes[b->example].start_ns);
}

static bool is_mostly_blocked(const struct process_node *process,
			      const struct process_group *on_path)
{
	return (uint64_t)(process->cpu_ns + process->runnable_ns) < on_path->wall_ns / 4;
}

static void suggest_flame_graph(const struct report *report)
{
	struct process_group_array steps = report->findings.path_processes;
	for (size_t i = 0; i < SHOWN(report, steps) && report->profile->samples; i++) {
		if (is_mostly_blocked(&report->processes->nodes.items[steps.items[i].example],
				      &steps.items[i]))
			continue;
		OWNED(free)
		char *file =
			report->named_file ? shell_word(report->named_file, SHELL_ONE_LINE) : NULL;
		display_line(
			"  Inside the longest busy one: emberline export %s%s--process %u -o flames.svg",
			file ?: "", file ? " " : "", steps.items[i].example);
		return;
	}
}

static void print_critical_path(const struct report *report)
{
	const struct findings *findings = &report->findings;
	size_t count = findings->path_processes.count,
	       shown = SHOWN(report, findings->path_processes);
	OWNED(free) char *programs = path_by_program(report);
	display_heading("Critical path%s: %s in %s process%s; %s",
			build_has_graph(report->build) ? ", as it happened to be scheduled" : "",
			display_duration((int64_t)findings->path_ns).text,
			display_count(count).text, count == 1 ? "" : "es", programs);

	OWNED(free) char *phases = NULL;
	array_each(phase, findings->phases) {
		OWNED(free) char *label = process_label(report->processes, phase->example);
		OWNED(free) char *shortened = display_shortened(label, LABEL_WIDTH);
		string_append(
			&phases, "%s%s under #%u %s", phases ? ", " : "",
			display_percent((double)phase->wall_ns, (double)findings->path_ns).text,
			phase->example, shortened);
	}
	if (phases)
		display_line("  %s", phases);

	OWNED(free) struct process_group *longest = memory_zeroed(shown, sizeof(*longest));
	memcpy(longest, findings->path_processes.items, shown * sizeof(*longest));
	qsort_r(longest, shown, sizeof(*longest), earliest_first, report->processes->nodes.items);
	for (size_t i = 0; i < shown; i++) {
		const struct process_node *process =
			&report->processes->nodes.items[longest[i].example];
		OWNED(free) char *label = tagged_label(report, longest[i].example);
		struct blocker blocker =
			blockers_of_process(&report->waiting.blockers, longest[i].example);
		if (blocker.blocked_ns > longest[i].wall_ns / 10)
			string_append(&label, " [blocked %s, the largest part in %s]",
				      display_duration((int64_t)blocker.blocked_ns).text,
				      blocker.reason);
		else if (is_mostly_blocked(process, &longest[i]))
			string_append(&label, " [mostly blocked]");
		display_row(
			"%7s %9s  %s",
			display_percent((double)longest[i].wall_ns, (double)findings->path_ns).text,
			display_duration((int64_t)longest[i].wall_ns).text, label);
	}
	suggest_flame_graph(report);
}

static char *draw_cores(const struct core_use *use)
{
	static const char *const bars[] = { "_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	size_t count = use->cores.count, width = count < GRAPH_WIDTH ? count : GRAPH_WIDTH;
	char *graph = NULL;
	for (size_t column = 0; column < width; column++) {
		size_t first = column * count / width, end = (column + 1) * count / width;
		double sum = 0;
		for (size_t i = first; i < end; i++)
			sum += use->cores.items[i];
		double height = 8 * sum / (double)(end - first) / use->available + 0.5;
		string_append(&graph, "%s", bars[height >= 8 ? 8 : height >= 1 ? (int)height : 0]);
	}
	return graph;
}

char *report_cores(const struct report *report)
{
	const struct core_use *use = &report->cores;
	return string_format("%.*f of %g", use->is_quota ? 2 : 1, use->average, use->available);
}

static void print_cores(const struct report *report)
{
	const struct core_use *use = &report->cores;
	OWNED(free) char *graph = draw_cores(use);
	OWNED(free) char *cores = report_cores(report);
	display_heading("Cores in use: %s on average%s%s", cores,
			use->is_quota ? ", under a CPU quota" : "",
			use->is_estimate ? " (the graph is an estimate)" : "");
	display_line("  %s", graph);
	// A server is not meant to keep every core busy.
	for (size_t i = 0;
	     i < SHORT_LIST(report, use->stretches) && report->workload != WORKLOAD_SERVER; i++) {
		const struct idle_stretch *stretch = &use->stretches.items[i];
		OWNED(free) char *running = NULL;
		for (size_t rank = 0; rank < STRETCH_PROCESS_COUNT && stretch->running[rank];
		     rank++) {
			OWNED(free) char *label = tagged_label(report, stretch->running[rank]);
			string_append(&running, "%s%s",
				      rank		   ? ", "
				      : stretch->is_parent ? ": processes under "
							   : ": ",
				      label);
		}
		display_row("  only %.*f for %s from %s%s", use->is_quota ? 2 : 1, stretch->cores,
			    display_duration(stretch->end_ns - stretch->start_ns).text,
			    display_duration(stretch->start_ns).text, running ?: "");
	}
	if (core_use_suggests_other_work(use, report->findings.runnable_ns -
						      report->findings.throttled_ns))
		display_line("  " OTHER_WORK_NOTE);
}

static void print_programs(const struct report *report)
{
	display_heading("%-17s %8s %9s %9s", "Top programs  CPU", "runs", "wall", "memory");
	for (size_t i = 0; i < SHOWN(report, report->findings.programs); i++) {
		const struct program_total *program = &report->findings.programs.items[i];
		display_line(
			"%7s %9s %8s %9s %9s  %s",
			display_percent((double)program->cpu_ns, (double)report->findings.cpu_ns)
				.text,
			display_duration((int64_t)program->cpu_ns).text,
			display_count(program->runs).text,
			display_duration((int64_t)program->wall_ns).text,
			program->max_rss_bytes ? display_bytes(program->max_rss_bytes).text : "",
			program->key);
	}
}

char *report_peak(const struct report *report)
{
	const struct memory_peak *peak = &report->peak;
	return string_format(
		"%s%s at %s, in %s process%s", report->memory.is_estimate ? "at most " : "",
		display_bytes(peak->bytes).text, display_duration(peak->time_ns).text,
		display_count(peak->processes.count).text, peak->processes.count == 1 ? "" : "es");
}

static void print_extremes(const struct report *report)
{
	const struct findings *findings = &report->findings;
	const struct process_node *nodes = report->processes->nodes.items;
	enum {
		COLUMN_WIDTH = 30
	};
	display_heading("%-*s Most memory", COLUMN_WIDTH + 13,
			"Slowest, less the time of children");
	for (size_t i = 0;
	     i < SHORT_LIST(report, findings->slowest) || i < SHORT_LIST(report, findings->largest);
	     i++) {
		uint32_t slow = i < findings->slowest.count ? findings->slowest.items[i] : 0;
		uint32_t large = i < findings->largest.count ? findings->largest.items[i] : 0;
		OWNED(free) char *slow_label = slow ? tagged_label(report, slow) : string_copy("");
		OWNED(free)
		char *large_label = large ? tagged_label(report, large) : string_copy("");
		OWNED(free) char *column = display_column(slow_label, COLUMN_WIDTH);
		display_row("%9s  %s %9s  %s",
			    slow ? display_duration(nodes[slow].own_wall_ns).text : "", column,
			    large ? display_bytes(nodes[large].max_rss_bytes).text : "",
			    large_label);
	}
	// Otherwise the largest process says it all.
	if (findings->largest.count &&
	    report->peak.bytes - nodes[findings->largest.items[0]].max_rss_bytes >
		    report->peak.bytes / 10) {
		OWNED(free) char *peak = report_peak(report);
		display_line("  Memory in use at once: %s", peak);
	}
}

static void print_repeats(const struct report *report)
{
	display_heading("Identical commands, run again");
	for (size_t i = 0; i < SHORT_LIST(report, report->findings.repeats); i++) {
		const struct process_group *group = &report->findings.repeats.items[i];
		OWNED(free) char *command = process_shell_line(report->processes, group->example);
		OWNED(free) char *shortened = display_shortened(command, 2 * LABEL_WIDTH);
		display_row("%9s %7s times  #%u %s", display_duration((int64_t)group->wall_ns).text,
			    display_count(group->count).text, group->example, shortened);
	}
}

static void print_failures(const struct report *report)
{
	const struct process_node *command =
		&report->processes->nodes.items[report->findings.command];
	bool is_tolerated =
		command->is_command && !command->still_running && !process_has_failed(command);
	display_heading("Failures, where they began%s",
			is_tolerated ? " (the command itself succeeded)" : "");
	for (size_t i = 0; i < SHORT_LIST(report, report->findings.failures); i++) {
		const struct process_group *group = &report->findings.failures.items[i];
		OWNED(free) char *label = tagged_label(report, group->example);
		OWNED(free) char *how = process_ending(report->processes, group->example);
		if (group->count > 1)
			string_append(&how, ", %s times", display_count(group->count).text);
		display_line("  at %-8s %s: %s",
			     display_duration(report->processes->nodes.items[group->example].end_ns)
				     .text,
			     label, how);
	}
	size_t hidden =
		report->findings.failures.count - SHORT_LIST(report, report->findings.failures);
	if (hidden)
		display_line("  and %s more: see --json, with -n", display_count(hidden).text);
}

char *report_hint(const struct report *report)
{
	uint32_t client = report->findings.waiting_client;
	if (!client)
		return NULL;
	OWNED(free) char *label = tagged_label(report, client);
	OWNED(free) char *printable = text_printable(label);
	return string_format(
		"The command mostly waited, in %s.\nIf a daemon did its work, record that too: add %s.",
		printable, daemon_advice(report->processes->nodes.items[client].name));
}

void report_print_processes(const struct report *report)
{
	const struct findings *findings = &report->findings;
	if (!findings->count)
		return;
	// With one process, these would only repeat the summary.
	if (findings->path.count && findings->count > 1 && report->workload != WORKLOAD_SERVER)
		print_critical_path(report);
	print_cores(report);
	print_programs(report);
	if (findings->count > 1 && findings->slowest.count)
		print_extremes(report);
	if (findings->repeats.count)
		print_repeats(report);
	if (findings->failures.count)
		print_failures(report);
}
