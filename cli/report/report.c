#include "report/report.h"

#include "base/memory.h"
#include "display.h"
#include "narrow.h"

#define DEFAULT_ROWS 5

enum style {
	STYLE_TEXT,
	STYLE_JSON,
	STYLE_MARKDOWN,
	STYLE_TREE,
	STYLE_UNFOLDED_TREE,
};

static void report_deinit(struct report *report)
{
	wait_findings_deinit(&report->causes);
	thread_table_deinit(&report->threads);
	build_destroy(report->build);
	array_each(scale, report->scales)
		free(scale->pattern);
	array_free(&report->scales);
	hot_spots_deinit(&report->hot_waits);
	call_tree_destroy(report->busy_calls);
	profile_destroy(report->busy_waits);
	waiting_deinit(&report->waiting);
	probe_totals_free(&report->probes);
	array_free(&report->branches);
	hot_spots_deinit(&report->hot);
	call_tree_destroy(report->calls);
	profile_destroy(report->profile);
	core_use_deinit(&report->cores);
	memory_peak_deinit(&report->peak);
	memory_use_deinit(&report->memory);
	findings_deinit(&report->findings);
	process_tree_destroy(report->processes);
	selection_deinit(&report->selection);
	trigger_mark_deinit(&report->trigger);
	reader_close(report->reader);
}

static struct ember_error *load_waits(struct report *report, enum style style)
{
	if (!metric_find_source(report->reader, WAITS_SOURCE_NAME))
		return NULL;
	struct selection of_waits = report->selection;
	of_waits.metric = WAITS_SOURCE_NAME;
	// Only a critical path needs the waits in order of time, which is costly.
	if (report->workload == WORKLOAD_SERVER && style != STYLE_JSON)
		TRY(selection_load_profile(&of_waits, report->reader, &report->waiting.profile));
	else
		TRY(waiting_load(report->reader, &report->selection, report->findings.path,
				 &report->waiting));
	TRY(wait_findings_load(report->reader, &report->selection, report->waiting.profile,
			       &report->threads, &report->causes));
	if (style != STYLE_JSON)
		return NULL;
	of_waits.thread = of_waits.thread ?: "busy";
	TRY(selection_load_profile(&of_waits, report->reader, &report->busy_waits));
	report->busy_calls = call_tree_create(report->busy_waits);
	report->hot_waits = hot_spots_find(report->busy_calls);
	return NULL;
}

static void print_text(const struct report *report)
{
	bool is_build = report->workload == WORKLOAD_BUILD;
	report_print_limit(report);
	report_print_summary(report);
	if (!is_build) {
		report_print_threads(report);
		report_print_waits(report);
	}
	report_print_build(report);
	report_print_processes(report);
	report_print_samples(report);
	if (is_build)
		report_print_waits(report);
	report_print_probes(report);
}

static struct ember_error *run(struct report *report, enum style style)
{
	TRY(recording_open(report->named_file ?: DEFAULT_RECORDING, report->selection.period,
			   &report->reader));
	TRY(trigger_mark_load(report->reader, &report->trigger));
	TRY(process_tree_load(report->reader, &report->processes));
	TRY(selection_apply(&report->selection, report->processes));
	TRY(thread_choice_check(report->reader, &report->selection));
	TRY(memory_use_load(report->reader, report->processes, &report->memory));
	if (style == STYLE_TREE || style == STYLE_UNFOLDED_TREE) {
		// The tree is of processes, whatever threads are chosen.
		report->selection.thread = NULL;
		OWNED(free) char *narrowing = selection_describe(&report->selection);
		if (narrowing)
			display_line("Only %s", narrowing);
		report_print_tree(report->processes, &report->memory, style == STYLE_TREE);
		return NULL;
	}

	TRY(build_analyse(report->reader, &report->selection, report->scales, report->rows,
			  &report->build));
	report->workload =
		build_has_graph(report->build) ? WORKLOAD_BUILD : workload_of(report->processes);
	struct selection by_thread = report->selection;
	by_thread.by_thread = true;
	TRY(selection_load_profile(&by_thread, report->reader, &report->profile));
	TRY(core_use_find(report->reader, &report->selection, report->rows, &report->cores));
	struct sample_filter filter = selection_filter(&report->selection);
	TRY(hot_branches_find(report->reader, report->profile, &filter, &report->branches,
			      &report->branch_count));
	TRY(probe_totals_find(report->reader, &filter, &report->probes));
	report->peak = memory_peak_find(&report->memory, &report->selection);
	report->findings = findings_collect_first(&report->selection, report->rows);
	report->calls = call_tree_create(report->profile);
	report->hot = hot_spots_find(report->calls);

	// A build has a thread for each of its many processes, and its report does not list them.
	if (report->workload != WORKLOAD_BUILD || style == STYLE_JSON ||
	    metric_find_source(report->reader, WAITS_SOURCE_NAME))
		TRY(thread_table_load(report->reader, &report->selection, &report->threads));
	TRY(load_waits(report, style));
	thread_table_group(&report->threads, report->processes, report->profile);
	wait_findings_rank(&report->causes, &report->threads);

	if (style == STYLE_JSON) {
		report_print_json(report);
	} else if (style == STYLE_MARKDOWN) {
		report_print_markdown(report);
	} else {
		print_text(report);
	}
	return NULL;
}

static const char *parse_scale(const char *text, void *target)
{
	enum {
		FACTOR_LIMIT = 1000
	};
	const char *equals = strrchr(text, '=');
	char *end = NULL;
	double factor = equals ? strtod(equals + 1, &end) : -1;
	if (!equals || end == equals + 1 || end[strspn(end, " ")] ||
	    !(factor >= 0 && factor <= FACTOR_LIMIT))
		return "PATTERN=FACTOR, such as 'parser.c=0.5', with a factor from 0 to 1000";
	while (equals > text && equals[-1] == ' ')
		equals--;
	array_push(
		(struct step_scale_array *)target,
		(struct step_scale){ string_format("%.*s", (int)(equals - text), text), factor });
	return NULL;
}

int command_report(const struct command *command, int argc, char **argv)
{
	CLEANUP(report_deinit) struct report report = { .rows = DEFAULT_ROWS };
	bool as_json = false, as_markdown = false, as_tree = false, is_unfolded = false;
	const struct option_spec specs[] = {
		{ 0, "json", NULL, NULL, &as_json, "print JSON" },
		{ 0, "markdown", NULL, NULL, &as_markdown, "print Markdown, with secrets hidden" },
		{ 0, "tree", NULL, NULL, &as_tree, "print the tree of processes, folding repeats" },
		{ 0, "no-fold", NULL, NULL, &is_unfolded,
		  "print the tree with a line for each process" },
		{ 'n', "rows", "N", parse_count, &report.rows,
		  "how many rows the main lists have (5)" },
		{ 0, "what-if", "PATTERN=FACTOR", parse_scale, &report.scales,
		  "predict a build with matching steps scaled, such as 'parser.c=0.5'" },
		NARROWING_OPTIONS(report.selection),
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	options_expect(command, operands, 0, 1);
	if (as_json && (as_tree || is_unfolded))
		command_misused(command, "the tree is text; for JSON, query the processes view");
	if (as_markdown && (as_json || as_tree || is_unfolded))
		command_misused(command, "--markdown contradicts --json and --tree");

	report.named_file = operands[0];
	enum style style = is_unfolded	 ? STYLE_UNFOLDED_TREE
			   : as_tree	 ? STYLE_TREE
			   : as_json	 ? STYLE_JSON
			   : as_markdown ? STYLE_MARKDOWN
					 : STYLE_TEXT;
	return command_status(command, run(&report, style));
}
