#include <errno.h>
#include <math.h>

#include "analysis/comparison.h"
#include "analysis/recorded_verdict.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "display.h"
#include "export/export.h"
#include "export/svg.h"
#include "narrow.h"
#include "output.h"

#define DEFAULT_ROWS 8

struct differ {
	const char *paths[SIDE_COUNT], *program, *flame_path;
	uint64_t rows;
	int64_t since_ns[SIDE_COUNT], until_ns[SIDE_COUNT];
	const char *metric;
	double limit; // NAN without a gate
	bool as_json, gates_wall_time;
	struct selection selections[SIDE_COUNT];
	struct export_input inputs[SIDE_COUNT];
	struct comparison *comparison;
};

static void differ_deinit(struct differ *differ)
{
	comparison_destroy(differ->comparison);
	for (enum side side = 0; side < SIDE_COUNT; side++)
		export_input_deinit(&differ->inputs[side]);
}

static double growth_percent(const uint64_t amounts[SIDE_COUNT])
{
	return change_growth(amounts) ? 100 * change_growth(amounts) / (double)amounts[SIDE_OLD]
				      : 0;
}

static struct figure display_amount(bool is_time, uint64_t amount)
{
	return is_time ? display_duration((int64_t)amount) : display_count(amount);
}

static void print_row(bool is_time, const uint64_t amounts[SIDE_COUNT], const char *name,
		      const char *object)
{
	uint64_t old = amounts[SIDE_OLD], new = amounts[SIDE_NEW];
	OWNED(free)
	char *step = string_format("%c%s", new < old ? '-' : '+',
				   display_amount(is_time, new < old ? old - new : new - old).text);
	OWNED(free)
	char *share = old && new ? string_format("%+.1f%%", growth_percent(amounts))
				 : string_copy(old   ? "gone"
					       : new ? "new"
						     : "");
	display_row("%11s %11s %12s %9s  %s%s%s%s", display_amount(is_time, old).text,
		    display_amount(is_time, new).text, step, share, name, object ? " (" : "",
		    object ?: "", object ? ")" : "");
}

// `direction` is 1 for what grew, and -1 for what shrank.
static void print_changes(const struct differ *differ, const char *what,
			  struct change_array changes, int direction)
{
	uint64_t shown = 0;
	for (size_t i = 0; i < changes.count && shown < differ->rows; i++) {
		const struct change *change =
			&changes.items[direction > 0 ? i : changes.count - 1 - i];
		if (change->is_noise || change_growth(change->amounts) * direction <= 0)
			continue;
		if (!shown++)
			display_heading("%s that %s", what, direction > 0 ? "grew" : "shrank");
		print_row(!differ->comparison->event, change->amounts, change->name,
			  change->object);
	}
}

// Intervals are taken whole, so a folder is described by the time that was read, not by the
// options.
static void print_side(const struct differ *differ, enum side side)
{
	const struct export_input *input = &differ->inputs[side];
	OWNED(free) char *source = string_copy(differ->paths[side]);
	if (reader_info_number(input->reader, "intervals")) {
		char start[64];
		time_t seconds = reader_info_number(input->reader, "start_unix_ns") / SECOND;
		strftime(start, sizeof(start), "%F %T", localtime_r(&seconds, &(struct tm){ 0 }));
		string_append(&source, ", %s from %s",
			      display_duration(input->processes->duration_ns).text, start);
	}
	display_row("%s: %s, of %s  [%s]", side == SIDE_OLD ? "old" : "new", source,
		    differ->comparison->titles[side],
		    differ->comparison->endings[side] ?: "no command");
}

static void print_text(const struct differ *differ)
{
	const struct comparison *comparison = differ->comparison;
	for (enum side side = 0; side < SIDE_COUNT; side++)
		print_side(differ, side);
	display_heading("%11s %11s %12s", "old", "new", "change");
	print_row(!comparison->event, comparison->totals, comparison->event ?: "CPU time", NULL);
	print_row(true, comparison->wall_ns, "wall time", NULL);
	for (int direction = 1; direction >= -1; direction -= 2)
		print_changes(differ, "Programs", comparison->programs, direction);
	for (int direction = 1; direction >= -1; direction -= 2)
		print_changes(differ, "Functions", comparison->functions, direction);

	uint64_t noisy = 0;
	array_each(change, comparison->functions)
		noisy += change->is_noise;
	display_line("%s", "");
	if (comparison->have_samples)
		display_line("%s of %s functions differ by no more than the noise of sampling.",
			     display_count(noisy).text,
			     display_count(comparison->functions.count).text);
	else
		display_line("Functions are compared only if both recordings have samples.");
}

static json_t *amounts_json(const uint64_t amounts[SIDE_COUNT])
{
	double percent = growth_percent(amounts);
	return json_pack("{sI sI sI so}", "old", (json_int_t)amounts[SIDE_OLD], "new",
			 (json_int_t)amounts[SIDE_NEW], "change",
			 (json_int_t)(amounts[SIDE_NEW] - amounts[SIDE_OLD]), "percent",
			 isfinite(percent) ? json_real(percent) : json_null());
}

static json_t *changes_json(const char *key, struct change_array changes)
{
	json_t *list = json_array();
	array_each(change, changes) {
		json_t *item = json_pack("{so so* sb}", key, json_text(change->name), "object",
					 change->object ? json_text(change->object) : NULL,
					 "is_noise", change->is_noise);
		json_object_update_new(item, amounts_json(change->amounts));
		json_array_append_new(list, item);
	}
	return list;
}

static json_t *warning_json(const struct export_input *input)
{
	OWNED(free) char *warning = verdict_warning(input->reader);
	return warning ? json_text(warning) : json_null();
}

static void print_json(const struct differ *differ)
{
	const struct comparison *comparison = differ->comparison;
	OWNED(json_decref)
	json_t *object = json_pack("{so so so so so s{so so} s{so so}}", "unit",
				   json_text(comparison->event ?: "ns"), "total",
				   amounts_json(comparison->totals), "wall_ns",
				   amounts_json(comparison->wall_ns), "programs",
				   changes_json("program", comparison->programs), "functions",
				   changes_json("function", comparison->functions), "warning",
				   "old", warning_json(&differ->inputs[SIDE_OLD]), "new",
				   warning_json(&differ->inputs[SIDE_NEW]), "ending", "old",
				   json_text(comparison->endings[SIDE_OLD] ?: ""), "new",
				   json_text(comparison->endings[SIDE_NEW] ?: ""));
	struct verdict old = verdict_of_recording(differ->inputs[SIDE_OLD].reader),
		       new = verdict_of_recording(differ->inputs[SIDE_NEW].reader);
	json_object_set_new(
		object, "verdict",
		json_pack("{so so}", "old", verdict_json(&old), "new", verdict_json(&new)));
	json_dumpf(object, stdout, JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
	putchar('\n');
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

	OWNED(free) char *warning = verdict_warning(input->reader);
	if (!warning)
		return NULL;
	// A recording that lost data has too small a total, and could pass --fail-above wrongly.
	struct verdict verdict = verdict_of_recording(input->reader);
	bool lacks_some = verdict.is_unfinished ||
			  (input->profile->metric.counts_samples
				   ? verdict_find(&verdict, "events.lost") ||
					     verdict_find(&verdict, "usage_reports.lost")
				   : verdict_find(&verdict, "samples.lost") != NULL);
	if (lacks_some && !isnan(differ->limit))
		return error_new(EINVAL, "%s cannot be held to a limit: %s", differ->paths[side],
				 warning);
	say("%s: %s", differ->paths[side], warning);
	return NULL;
}

static struct ember_error *draw(const struct differ *differ)
{
	FILE *out;
	for (enum side side = 0; side < SIDE_COUNT; side++)
		TRY(output_check_apart(differ->flame_path, differ->paths[side]));
	if (!differ->comparison->have_samples)
		return error_new(EINVAL, "a flame graph needs samples in both recordings");
	TRY(output_open(differ->flame_path, sudo_user(), 0666, &out));
	OWNED(free) char *warnings = NULL;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		OWNED(free) char *warning = verdict_warning(differ->inputs[side].reader);
		if (warning)
			string_append(&warnings, "%s%s: %s", warnings ? ". " : "",
				      side == SIDE_OLD ? "Old" : "New", warning);
	}
	svg_write_comparison(differ->comparison, warnings, out);
	return output_close(out, differ->flame_path);
}

static struct ember_error *hold_to_limit(const struct differ *differ)
{
	const struct comparison *comparison = differ->comparison;
	const char *const *endings = comparison->endings;
	// A build that fails early must not count as faster.
	if (endings[SIDE_OLD] && endings[SIDE_NEW] && endings[SIDE_OLD] != endings[SIDE_NEW])
		return error_new(EINVAL, "the commands ended differently: %s, then %s",
				 endings[SIDE_OLD], endings[SIDE_NEW]);

	const char *what = differ->gates_wall_time ? "wall time" : comparison->event;
	double percent =
		growth_percent(differ->gates_wall_time ? comparison->wall_ns : comparison->totals);
	if (percent > differ->limit)
		return error_new(ERANGE, "%s grew by %.1f%%, which is above the limit of %g%%",
				 what ?: "CPU time", percent, differ->limit);
	return NULL;
}

static struct ember_error *run(struct differ *differ)
{
	TRY(load(differ, SIDE_OLD));
	TRY(load(differ, SIDE_NEW));
	TRY(comparison_create(differ->selections,
			      (struct profile *[]){ differ->inputs[SIDE_OLD].profile,
						    differ->inputs[SIDE_NEW].profile },
			      &differ->comparison));
	if (differ->flame_path)
		TRY(draw(differ));
	if (differ->as_json)
		print_json(differ);
	else if (!differ->flame_path || strcmp(differ->flame_path, "-") != 0)
		print_text(differ);

	fflush(stdout);
	return isnan(differ->limit) ? NULL : hold_to_limit(differ);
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
	const struct option_spec specs[] = {
		{ 0, "json", NULL, NULL, &differ.as_json,
		  "print JSON, with every program and function" },
		{ 'o', "output", "SVG", parse_string, &differ.flame_path,
		  "also draw a differential flame graph there" },
		{ 0, "fail-above", "PERCENT", parse_percent, &differ.limit,
		  "exit with 1 if CPU time, or the event, grew by more than this" },
		{ 0, "wall", NULL, NULL, &differ.gates_wall_time,
		  "hold wall time to that limit instead" },
		{ 0, "since", "WHEN", parse_moments, differ.since_ns,
		  "of the agent's folder: from then; give it twice, for OLD and NEW" },
		{ 0, "until", "WHEN", parse_moments, differ.until_ns, "up to then, likewise" },
		{ 0, "metric", "METRIC", parse_string, &differ.metric, METRIC_HELP },
		{ 0, "program", "NAME", parse_string, &differ.program, "only this program" },
		{ 'n', "rows", "N", parse_count, &differ.rows, "how many rows each list has (8)" },
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	options_expect(command, operands, 2, 2);
	if (differ.as_json && differ.flame_path && strcmp(differ.flame_path, "-") == 0)
		command_misused(command,
				"JSON and the flame graph cannot both go to standard output");
	memcpy(differ.paths, operands, sizeof(differ.paths));
	return command_status(command, run(&differ));
}
