// The parts of the report that come from a build's dependencies, as text and as JSON.
#include "analysis/labels.h"
#include "base/json.h"
#include "base/memory.h"
#include "display.h"
#include "report/report.h"

#define LABEL_WIDTH 60
#define FEW_ROWS 3
// More jobs are suggested only until they come this close to the floor.
#define CLOSE_TO_FLOOR 1.1

static const struct step *step_at(const struct report *report, uint32_t number)
{
	return &report->build->steps.all.items[number];
}

static char *tagged_step(const struct report *report, uint32_t number)
{
	uint32_t process = step_at(report, number)->process;
	OWNED(free) char *label = step_label(report->processes, step_at(report, number));
	OWNED(free) char *shortened = display_shortened(label, LABEL_WIDTH);
	return string_format("#%u %s", process, shortened);
}

// A path below the folder in which the command ran is shown from there.
static const char *short_path(const struct report *report, const char *path)
{
	const struct process_tree *tree = report->processes;
	const struct process_node *command =
		&tree->nodes.items[step_at(report, COMMAND_STEP)->process];
	const char *directory = tree->invocations.items[command->invocation].directory;
	size_t length = strlen(directory);
	return length > 1 && strncmp(path, directory, length) == 0 && path[length] == '/'
		       ? path + length + 1
		       : path;
}

bool report_shows_build(const struct report *report)
{
	return report->build && (report->build->has_dependencies || report->scales.count);
}

void report_print_limit(const struct report *report)
{
	const struct build *build = report->build;
	if (!report_shows_build(report) || !build->chain.count || report->scales.count)
		return;
	const struct chain_link *longest = build->chain.items;
	array_each(link, build->chain)
		if (link->cost_ns > longest->cost_ns)
			longest = link;
	const struct prediction *enough = build->predictions;
	while (enough < &build->predictions[PREDICTION_COUNT - 2] &&
	       (double)enough->wall_ns > CLOSE_TO_FLOOR * (double)build->floor_ns)
		enough++;

	OWNED(free) char *label = tagged_step(report, longest->step);
	const char *doubt = build->is_uncertain ? "Judging by what was not lost, this" : "This";
	if (build->limit == LIMIT_CORES)
		display_line(
			"%s build is limited by cores: with %u, and as many jobs, it would take %s, not %s.",
			doubt, enough->jobs, display_duration(enough->wall_ns).text,
			display_duration(build->wall_ns).text);
	else if (build->limit == LIMIT_WAITING)
		display_line(
			"%s build is limited by waiting: --off-cpu shows what for. Begin with %s.",
			doubt, label);
	else
		display_line("%s build is limited by its dependencies: shorten or split %s.", doubt,
			     label);
}

static int costliest_first(const void *left, const void *right)
{
	const struct chain_link *a = left, *b = right;
	return COMPARE(b->cost_ns, a->cost_ns);
}

// Shows the costliest steps, in the order of the chain.
static void print_chain(const struct report *report)
{
	const struct build *build = report->build;
	OWNED_ARRAY struct chain_link_array sorted = { 0 };
	array_each(link, build->chain)
		array_push(&sorted, *link);
	array_sort(&sorted, costliest_first);
	size_t left = SHOWN(report, sorted);
	int64_t least_ns = left ? sorted.items[left - 1].cost_ns : 0;

	display_heading("Dependency path%s: %s with unlimited cores, in %s step%s%s",
			report->scales.count ? ", with --what-if" : "",
			display_duration(build->floor_ns).text,
			display_count(build->chain.count).text, build->chain.count == 1 ? "" : "s",
			build->is_uncertain ? "; some may be missing, as events were lost" : "");
	array_each(link, build->chain) {
		if (!left || link->cost_ns < least_ns)
			continue;
		left--;
		OWNED(free) char *label = tagged_step(report, link->step);
		const char *via = build->log.paths.items[link->via];
		display_row("%7s %9s  %s%s%s",
			    display_percent((double)link->cost_ns, (double)build->floor_ns).text,
			    display_duration(link->cost_ns).text, label,
			    *via ? ", which needs " : "", basename(via));
	}
}

static void print_predictions(const struct build *build)
{
	OWNED(free) char *line = NULL;
	for (const struct prediction *each = build->predictions; each->jobs; each++) {
		string_append(&line, "%s-j%u %s", line ? ", " : "", each->jobs,
			      display_duration(each->wall_ns).text);
		if (each->wall_ns <= build->floor_ns)
			break;
	}
	display_line("  Predicted: %s", line);
}

void report_print_build(const struct report *report)
{
	const struct build *build = report->build;
	if (report_shows_build(report)) {
		print_chain(report);
		print_predictions(build);
		for (size_t i = 0; i < SHOWN(report, build->costly_inputs) && i < FEW_ROWS; i++) {
			const struct costly_input *input = &build->costly_inputs.items[i];
			if (!i)
				display_heading(
					"Costly to touch (CPU time to rebuild, and steps that read it)");
			display_row("%9s %7s  %s", display_duration(input->rebuild_cpu_ns).text,
				    display_count(input->readers).text,
				    short_path(report, input->path));
		}
	}
	for (size_t i = 0; build && i < SHOWN(report, build->races); i++) {
		const struct conflict *race = &build->races.items[i];
		OWNED(free) char *reader = tagged_step(report, race->reader);
		OWNED(free) char *writer = tagged_step(report, race->writer);
		if (!i)
			display_heading("Missing dependencies: %s",
					display_count(build->races.count).text);
		display_line("  %s read %s before %s had written it", reader,
			     short_path(report, build->log.paths.items[race->path]), writer);
	}
}

static json_t *chain_json(const struct report *report)
{
	const struct build *build = report->build;
	json_t *steps = json_array();
	array_each(link, build->chain) {
		const struct step *step = step_at(report, link->step);
		OWNED(free) char *label = step_label(report->processes, step);
		OWNED(free) char *command = process_command(report->processes, step->process);
		json_array_append_new(
			steps,
			json_pack("{sI so so sI sI sI so}", "process_id", NUMBER(step->process),
				  "label", json_text(label), "command", json_text(command),
				  "start_ns", NUMBER(step->start_ns), "end_ns",
				  NUMBER(step->end_ns), "cost_ns", NUMBER(link->cost_ns), "via",
				  json_text(link->via ? build->log.paths.items[link->via] : NULL)));
	}
	return json_pack("{sI sb so}", "wall_ns", NUMBER(build->floor_ns), "is_uncertain",
			 build->is_uncertain, "steps", steps);
}

json_t *report_build_json(const struct report *report)
{
	const struct build *build = report->build;
	if (!build)
		return json_pack("{sn sn sn sn}", "dependency_path", "what_if", "costly_inputs",
				 "races");

	json_t *predictions = json_array(), *inputs = json_array(), *races = json_array();
	for (size_t i = 0; i < PREDICTION_COUNT; i++) {
		const struct prediction *each = &build->predictions[i];
		json_array_append_new(predictions,
				      json_pack("{so sI}", "jobs",
						each->jobs ? json_integer(each->jobs) : json_null(),
						"wall_ns", NUMBER(each->wall_ns)));
	}
	array_each(input, build->costly_inputs)
		json_array_append_new(inputs,
				      json_pack("{so sI sI}", "path", json_text(input->path),
						"readers", NUMBER(input->readers), "rebuild_cpu_ns",
						NUMBER(input->rebuild_cpu_ns)));
	array_each(race, build->races)
		json_array_append_new(
			races,
			json_pack("{so sI sI}", "path",
				  json_text(build->log.paths.items[race->path]), "reader_id",
				  NUMBER(step_at(report, race->reader)->process), "writer_id",
				  NUMBER(step_at(report, race->writer)->process)));
	return json_pack("{so so so so}", "dependency_path", chain_json(report), "what_if",
			 predictions, "costly_inputs", inputs, "races", races);
}
