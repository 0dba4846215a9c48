#include "diff/diff.h"

#include <errno.h>

#include "analysis/recorded_verdict.h"
#include "base/memory.h"
#include "export/svg.h"
#include "narrow.h"
#include "output.h"

#define DEFAULT_ROWS 8
// Identical runs are seldom more than this many standard deviations apart.
#define ALLOWED_DEVIATIONS 2

static void differ_deinit(struct differ *differ)
{
	comparison_destroy(differ->comparison);
	step_changes_destroy(differ->steps);
	redactor_destroy(differ->redactor);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		export_input_deinit(&differ->inputs[side]);
}

static bool lacks_rows(const struct verdict *verdict, const struct metric *metric)
{
	static const char *const of_calls[] = { "calls.lost.ring_full", "calls.lost.too_many_open",
						"calls.lost.nested", "calls.lost.missed",
						"calls.lost.unidentified" };
	for (size_t i = 0; metric->call_weight && i < COUNT_OF(of_calls); i++)
		if (verdict_find(verdict, of_calls[i]))
			return true;
	if (metric->counts_samples)
		return verdict_find(verdict, "events.lost") ||
		       verdict_find(verdict, "usage_reports.lost");
	return !metric->call_weight &&
	       verdict_find(verdict, metric->is_sampled ? "samples.lost" : "waits.lost");
}

static struct ember_error *load(struct differ *differ, enum side side)
{
	struct export_input *input = &differ->inputs[side];
	differ->selections[side].program = differ->program;
	differ->selections[side].metric = differ->metric;
	differ->selections[side].period =
		(struct period){ differ->since_ns[side] ?: differ->since_ns[SIDE_OLD],
				 differ->until_ns[side] ?: differ->until_ns[SIDE_OLD] };
	// A single --until that is not after the new side's --since applies only to the old side.
	if (side == SIDE_NEW && !differ->until_ns[SIDE_NEW] &&
	    differ->since_ns[SIDE_NEW] >= differ->until_ns[SIDE_OLD])
		differ->selections[side].period.until_ns = 0;
	struct ember_error *error = export_input_load(
		differ->paths[side], &differ->selections[side], EXPORT_PROCESSES, input);
	if (error)
		return input->reader ? error_wrap(error, "%s", differ->paths[side]) : error;
	input->processes->redactor = differ->redactor;

	OWNED(free) char *left_out = profile_left_out(input->profile);
	if (left_out && !differ->is_choosing)
		say("%s: %s", differ->paths[side], left_out);
	OWNED(free) char *warning = verdict_warning(input->reader);
	if (!warning)
		return NULL;
	// A recording that lost data has too small a total, and could pass --fail-above wrongly.
	struct verdict verdict = verdict_of_recording(input->reader);
	bool lacks_some = verdict.is_unfinished || lacks_rows(&verdict, &input->profile->metric);
	if (lacks_some && !isnan(differ->limit))
		return error_new(EINVAL, "%s cannot be held to a limit: %s", differ->paths[side],
				 warning);
	if (!differ->is_choosing)
		say("%s: %s", differ->paths[side], warning);
	return NULL;
}

static struct ember_error *draw(const struct differ *differ)
{
	FILE *out;
	if (!differ->comparison->have_samples)
		return error_new(EINVAL, "a flame graph needs samples in both recordings");
	TRY(output_open(differ->output_path, sudo_user(), 0666, &out));
	OWNED(free) char *warnings = NULL;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		OWNED(free) char *warning = verdict_warning(differ->inputs[side].reader);
		if (warning)
			string_append(&warnings, "%s%s: %s", warnings ? ". " : "",
				      side == SIDE_OLD ? "Old" : "New", warning);
	}
	svg_write_comparison(differ->comparison, warnings, out);
	return output_close(out, differ->output_path);
}

static struct ember_error *write_output(const struct differ *differ,
					const struct ember_error *failure)
{
	for (char **path = differ->baselines; *path; path++)
		TRY(output_check_apart(differ->output_path, *path));
	const struct export_format *format = export_format_of_path(differ->output_path);
	if (!format || format->write != export_html)
		return draw(differ);

	// The page has command lines and paths, so it is private.
	FILE *out;
	TRY(output_open(differ->output_path, sudo_user(), 0600, &out));
	struct ember_error *error = diff_write_page(differ, failure, out);
	if (!error)
		return output_close(out, differ->output_path);
	fclose(out);
	return error;
}

static struct ember_error *check_endings(const struct differ *differ)
{
	const char *const *endings = differ->comparison->endings;
	// A build that fails early must not count as faster.
	if (!isnan(differ->limit) && endings[SIDE_OLD] && endings[SIDE_NEW] &&
	    endings[SIDE_OLD] != endings[SIDE_NEW])
		return error_new(EINVAL, "the commands ended differently: %s, then %s",
				 endings[SIDE_OLD], endings[SIDE_NEW]);
	return NULL;
}

static const uint64_t *gated_amounts(const struct differ *differ)
{
	return differ->gates_wall_time ? differ->comparison->wall_ns : differ->comparison->totals;
}

const char *diff_quantity(const struct comparison *comparison)
{
	return !comparison->event	 ? "CPU time"
	       : !comparison->unit_ns	 ? comparison->event
	       : comparison->is_of_calls ? "time in calls"
					 : "time blocked";
}

const char *diff_function_role(const struct comparison *comparison)
{
	return comparison->has_wakers ? "Waker" : comparison->is_of_calls ? "Caller" : "Function";
}

const char *differ_measure(const struct differ *differ)
{
	return differ->gates_wall_time ? "wall time" : diff_quantity(differ->comparison);
}

static struct ember_error *hold_to_limit(const struct differ *differ)
{
	TRY(check_endings(differ));
	double percent = growth_percent(gated_amounts(differ));
	if (!(percent > differ->limit + differ->spread))
		return NULL;
	OWNED(free)
	char *spread =
		differ->baseline_count > 1
			? string_format(" and the baselines' own spread of %.1f%%", differ->spread)
			: NULL;
	return error_new(ERANGE, "%s grew by %.1f%%, which is above the limit of %g%%%s",
			 differ_measure(differ), percent, differ->limit, spread ?: "");
}

static struct ember_error *compare_with(struct differ *differ, const char *baseline)
{
	comparison_destroy(TAKE(differ->comparison));
	export_input_deinit(&differ->inputs[SIDE_OLD]);
	differ->inputs[SIDE_OLD] = (struct export_input){ 0 };
	differ->selections[SIDE_OLD] = (struct selection){ 0 };
	differ->paths[SIDE_OLD] = baseline;
	TRY(load(differ, SIDE_OLD));
	return comparison_create(differ->selections,
				 (struct profile *[]){ differ->inputs[SIDE_OLD].profile,
						       differ->inputs[SIDE_NEW].profile },
				 &differ->comparison);
}

struct baseline {
	const char *path;
	double amount;
};

static int smallest_first(const void *left, const void *right)
{
	const struct baseline *a = left, *b = right;
	return COMPARE(a->amount, b->amount);
}

// Finds the median of several baselines, and their spread.
static struct ember_error *choose_baseline(struct differ *differ, const char **ret)
{
	OWNED_ARRAY ARRAY(struct baseline) all = { 0 };
	double count = (double)differ->baseline_count, mean = 0, squares = 0;
	differ->is_choosing = true;
	for (size_t i = 0; i < differ->baseline_count; i++) {
		TRY(compare_with(differ, differ->baselines[i]));
		struct ember_error *error = check_endings(differ);
		if (error)
			return error_wrap(error, "%s", differ->baselines[i]);
		array_push(&all, (struct baseline){ differ->baselines[i],
						    (double)gated_amounts(differ)[SIDE_OLD] });
		mean += array_last(&all).amount / count;
	}
	differ->is_choosing = false;
	array_each(baseline, all)
		squares += (baseline->amount - mean) * (baseline->amount - mean);
	array_sort(&all, smallest_first);
	*ret = all.items[all.count / 2].path;
	differ->spread = mean ? 100 * ALLOWED_DEVIATIONS * sqrt(squares / (count - 1)) / mean : 0;
	return NULL;
}

static struct ember_error *compare_steps(struct differ *differ)
{
	if (differ->comparison->event || !selection_is_everything(&differ->selections[SIDE_OLD]))
		return NULL;
	OWNED(step_files_destroy) struct step_files *old = NULL;
	OWNED(step_files_destroy) struct step_files *new = NULL;
	TRY(step_files_load(differ->inputs[SIDE_OLD].reader, differ->inputs[SIDE_OLD].processes,
			    &old));
	if (old)
		TRY(step_files_load(differ->inputs[SIDE_NEW].reader,
				    differ->inputs[SIDE_NEW].processes, &new));
	if (new)
		differ->steps = step_changes_find((struct step_files *[]){ old, new });
	return NULL;
}

static struct ember_error *run(struct differ *differ)
{
	const char *baseline = differ->baselines[0];
	TRY(load(differ, SIDE_NEW));
	if (differ->baseline_count > 1)
		TRY(choose_baseline(differ, &baseline));
	TRY(compare_with(differ, baseline));
	TRY(compare_steps(differ));

	OWNED(ember_error_destroy) struct ember_error *failure = hold_to_limit(differ);
	if (differ->output_path)
		TRY(write_output(differ, failure));
	if (differ->as_json)
		diff_print_json(differ);
	else if (differ->redactor)
		diff_print_markdown(differ, failure);
	else if (!differ->output_path || strcmp(differ->output_path, "-") != 0)
		diff_print_text(differ);
	fflush(stdout);
	return TAKE(failure);
}

static const char *parse_moments(const char *text, void *target)
{
	int64_t *moments = target;
	return moments[SIDE_NEW] ? "to be given at most twice"
				 : parse_moment(text, moments + !!moments[SIDE_OLD]);
}

int command_diff(const struct command *command, int argc, char **argv)
{
	CLEANUP(differ_deinit) struct differ differ = { .rows = DEFAULT_ROWS, .limit = NAN };
	bool as_markdown = false;
	const struct option_spec specs[] = {
		{ 0, "json", NULL, NULL, &differ.as_json,
		  "print JSON, with every program and function" },
		{ 0, "markdown", NULL, NULL, &as_markdown, "print Markdown, with secrets hidden" },
		{ 'o', "output", "FILE", parse_string, &differ.output_path,
		  "also write a flame graph: a page if FILE ends in .html, or else an SVG" },
		{ 0, "fail-above", "PERCENT", parse_percent, &differ.limit,
		  "exit with 1 if the total grew by more than this, plus the spread among several OLDs" },
		{ 0, "wall", NULL, NULL, &differ.gates_wall_time,
		  "apply --fail-above to wall time, in place of CPU time" },
		{ 0, "since", "WHEN", parse_moments, differ.since_ns,
		  "read the agent's folder from this time; give it twice, for OLD and NEW" },
		{ 0, "until", "WHEN", parse_moments, differ.until_ns,
		  "read it up to this time; give it twice, for OLD and NEW" },
		{ 0, "metric", "METRIC", parse_string, &differ.metric, METRIC_HELP },
		{ 0, "program", "NAME", parse_string, &differ.program, "only this program" },
		{ 'n', "rows", "N", parse_count, &differ.rows, "how many rows each list has (8)" },
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	options_expect(command, operands, 2, SIZE_MAX);
	if (differ.as_json + as_markdown +
		    (differ.output_path && strcmp(differ.output_path, "-") == 0) >
	    1)
		command_misused(
			command,
			"only one of JSON, Markdown and the flame graph can go to standard output");
	differ.baselines = operands;
	while (operands[differ.baseline_count + 1])
		differ.baseline_count++;
	differ.paths[SIDE_NEW] = operands[differ.baseline_count];
	differ.redactor = as_markdown ? redactor_create() : NULL;
	return command_status(command, run(&differ));
}
