// The report for a CI job's summary. The process tree has a redactor meanwhile, so no label or
// command shows a secret.
#include "markdown.h"

#include "analysis/labels.h"
#include "analysis/recorded_verdict.h"
#include "base/memory.h"
#include "display.h"
#include "model/redactor.h"
#include "report/report.h"

// Frees the text.
static char *code(char *text)
{
	OWNED(free) char *owned = text;
	return markdown_code(owned);
}

static char *step_code(const struct report *report, uint32_t step)
{
	return code(step_label(report->processes, &report->build->steps.all.items[step]));
}

static char *path_code(const struct build *build, const char *path)
{
	return markdown_code(path_from(build->directory, path));
}

static void print_summary(const struct report *report)
{
	const struct findings *findings = &report->findings;
	OWNED(free)
	char *title = code(redact_line(report->processes->redactor, report->profile->title));
	OWNED(free) char *limit = report_limit(report, step_code);
	printf("### %s\n\n", title);
	OWNED(free) char *period = recording_describe_period(report->reader);
	if (period)
		markdown_paragraph(period);
	// The title has this too, but a long one is shortened.
	OWNED(free) char *narrowing = selection_describe(&report->selection);
	OWNED(free) char *quoted = narrowing ? markdown_code(narrowing) : NULL;
	if (quoted)
		printf("Only %s.\n\n", quoted);
	OWNED(free)
	char *cause = report->trigger.kind ? markdown_code(report->trigger.description) : NULL;
	if (cause)
		printf("Triggered at %s by %s.\n\n", display_duration(report->trigger.time_ns).text,
		       cause);
	if (limit)
		printf("**%s**\n\n", limit);
	OWNED(free) char *cores = report_cores(report);
	printf("%s, with %s of CPU time in %s process%s. %s cores were in use.",
	       display_duration(report->cores.span_ns).text,
	       display_duration((int64_t)findings->cpu_ns).text,
	       display_count(findings->count).text, findings->count == 1 ? "" : "es", cores);
	if (findings->throttled_ns)
		printf(" A CPU quota held threads back for %s.",
		       display_duration((int64_t)findings->throttled_ns).text);
	if (report->peak.bytes) {
		OWNED(free) char *peak = report_peak(report);
		printf(" Memory in use at once: %s.", peak);
	}
	if (findings->command) {
		OWNED(free)
		char *ending = code(process_ending(report->processes, findings->command));
		printf(" It ended with %s.", ending);
	}
	OWNED(free) char *warning = verdict_warning(report->reader);
	puts(warning ? "" : " Nothing was lost.");
	if (warning)
		markdown_warning(warning);
}

static void print_failures(const struct report *report)
{
	struct process_group_array failures = report->findings.failures;
	const struct process_node *command =
		&report->processes->nodes.items[report->findings.command];
	// A command that succeeded has only tolerated them, as configure does.
	if (!failures.count || (command->is_command && !process_has_failed(command)))
		return;
	puts("\n#### Failures, where they began\n\n| At | Process | Ended with | Times |\n|--:|---|---|--:|");
	for (size_t i = 0; i < SHOWN(report, failures); i++) {
		uint32_t id = failures.items[i].example;
		OWNED(free) char *label = code(process_label(report->processes, id));
		OWNED(free) char *ending = code(process_ending(report->processes, id));
		printf("| %s | %s | %s | %s |\n",
		       display_duration(report->processes->nodes.items[id].end_ns).text, label,
		       ending, display_count(failures.items[i].count).text);
	}
	if (failures.count > report->rows)
		printf("\nAnd %s more.\n", display_count(failures.count - report->rows).text);
}

static void print_races(const struct report *report)
{
	const struct build *build = report->build;
	if (!build || !build->races.count)
		return;
	printf("\n#### Missing dependencies: %s\n\n| File | Needed by | Which did not wait for |\n|---|---|---|\n",
	       display_count(build->races.count).text);
	for (size_t i = 0; i < SHOWN(report, build->races); i++) {
		const struct conflict *race = &build->races.items[i];
		OWNED(free) char *path = path_code(build, build->log.paths.items[race->path]);
		OWNED(free) char *reader = step_code(report, race->reader);
		OWNED(free) char *writer = step_code(report, race->writer);
		printf("| %s | %s | %s |\n", path, reader, writer);
	}
}

static void print_build(const struct report *report)
{
	const struct build *build = report->build;
	printf("\n#### Dependency path%s: %s with unlimited cores\n\n| Time | Step | Needs |\n|--:|---|---|\n",
	       build->is_scaled ? ", with `--what-if`" : "",
	       display_duration(build->floor_ns).text);
	OWNED_ARRAY struct chain_link_array links = build_costliest_links(build, report->rows);
	array_each(link, links) {
		OWNED(free) char *label = step_code(report, link->step);
		OWNED(free)
		char *via = link->via ? path_code(build, build->log.paths.items[link->via]) : NULL;
		printf("| %s | %s | %s |\n", display_duration(link->cost_ns).text, label,
		       via ?: "");
	}
	OWNED(free) char *predictions = report_predictions(build);
	if (links.count < build->chain.count)
		printf("\nThese are the longest of %s steps.\n",
		       display_count(build->chain.count).text);
	printf("\nPredicted: %s.\n", predictions);

	if (build->costly_inputs.count)
		puts("\n#### Costly to touch\n\n| CPU time to rebuild | Steps that read it | File |\n|--:|--:|---|");
	array_each(input, build->costly_inputs) {
		OWNED(free) char *path = path_code(build, input->path);
		printf("| %s | %s | %s |\n", display_duration(input->rebuild_cpu_ns).text,
		       display_count(input->readers).text, path);
	}
}

static void print_critical_path(const struct report *report)
{
	struct process_group_array steps = report->findings.path_processes;
	printf("\n#### Critical path, as it ran: %s\n\n| Time | Process |\n|--:|---|\n",
	       display_duration((int64_t)report->findings.path_ns).text);
	for (size_t i = 0; i < SHOWN(report, steps); i++) {
		OWNED(free)
		char *label = code(process_label(report->processes, steps.items[i].example));
		printf("| %s | %s |\n", display_duration((int64_t)steps.items[i].wall_ns).text,
		       label);
	}
}

static void print_programs(const struct report *report)
{
	puts("\n#### Top programs\n\n| CPU time | Runs | Memory | Program |\n|--:|--:|--:|---|");
	for (size_t i = 0; i < SHOWN(report, report->findings.programs); i++) {
		const struct program_total *program = &report->findings.programs.items[i];
		OWNED(free) char *name = markdown_code(program->key);
		printf("| %s | %s | %s | %s |\n", display_duration((int64_t)program->cpu_ns).text,
		       display_count(program->runs).text,
		       program->max_rss_bytes ? display_bytes(program->max_rss_bytes).text : "",
		       name);
	}
}

static void print_functions(const struct report *report, const char *what,
			    struct hot_function_array functions)
{
	double total = (double)report->calls->nodes.items[0].total;
	for (size_t i = 0; i < SHOWN(report, functions) && functions.items[i].self; i++) {
		const struct hot_function *function = &functions.items[i];
		OWNED(free) char *name = markdown_function(function->label->name);
		OWNED(free) char *object = markdown_code(function->label->object);
		if (!i)
			printf("\n#### %s\n\n| Self | With callees | Function | In |\n|--:|--:|---|---|\n",
			       what);
		printf("| %s | %s | %s | %s |\n",
		       display_percent((double)function->self, total).text,
		       display_percent((double)function->total, total).text, name, object);
	}
}

void report_print_markdown(const struct report *report)
{
	OWNED(redactor_destroy) struct redactor *redactor = redactor_create();
	report->processes->redactor = redactor;
	print_summary(report);
	if (report->workload != WORKLOAD_BUILD)
		report_print_threads_markdown(report);
	report_print_waits_markdown(report);
	print_failures(report);
	print_races(report);
	if (build_has_graph(report->build))
		print_build(report);
	else if (report->findings.path.count && report->findings.count > 1 &&
		 report->workload != WORKLOAD_SERVER)
		print_critical_path(report);
	if (report->findings.count)
		print_programs(report);
	const struct metric *metric = &report->profile->metric;
	OWNED(free) char *note = report_scheduler_note(report);
	OWNED(free)
	char *heading = string_format("%s%s%s",
				      metric->is_sampled    ? "Top functions"
				      : metric->call_weight ? "Functions that made the calls"
				      : metric->has_wakers  ? "Functions that ended waits"
							    : "Functions that waited",
				      note ? "; " : "", note ?: "");
	if (metric->call_weight) {
		OWNED(free) char *total = report_call_total(report);
		OWNED(free) char *name = markdown_code(metric->quantity);
		printf("\nThe shares below are of %s: %s.\n", name, total);
	}
	print_functions(report, heading, report->hot.working);
	print_functions(report, "Top interpreted and generated functions", report->hot.scripts);
	report->processes->redactor = NULL;
}
