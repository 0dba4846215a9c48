// The parts of the report that come from a build's dependencies, as text and as JSON.
#include "analysis/labels.h"
#include "base/json.h"
#include "base/memory.h"
#include "display.h"
#include "report/report.h"

#define LABEL_WIDTH 60
#define FEW_ROWS 3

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

char *report_limit(const struct report *report,
		   char *(*label)(const struct report *, uint32_t step))
{
	const struct build *build = report->build;
	if (!build_has_graph(build) || !build->chain.count || report->scales.count)
		return NULL;
	OWNED(free) char *step = label(report, build->longest_step);
	return build_advice(build, step, display_duration(build->enough.wall_ns).text,
			    display_duration(build->wall_ns).text);
}

void report_print_limit(const struct report *report)
{
	OWNED(free) char *sentence = report_limit(report, tagged_step);
	if (sentence)
		display_line("%s", sentence);
}

static void print_chain(const struct report *report)
{
	const struct build *build = report->build;
	display_heading("Dependency path%s: %s with unlimited cores, in %s step%s%s",
			report->scales.count ? ", with --what-if" : "",
			display_duration(build->floor_ns).text,
			display_count(build->chain.count).text, build->chain.count == 1 ? "" : "s",
			build->is_uncertain ? "; some may be missing, as events were lost" : "");
	OWNED_ARRAY struct chain_link_array links = build_costliest_links(build, report->rows);
	array_each(link, links) {
		OWNED(free) char *label = tagged_step(report, link->step);
		const char *via = build->log.paths.items[link->via];
		display_row("%7s %9s  %s%s%s",
			    display_percent((double)link->cost_ns, (double)build->floor_ns).text,
			    display_duration(link->cost_ns).text, label,
			    *via ? ", which needs " : "", basename(via));
	}
	int64_t rest_ns = build->floor_ns;
	array_each(link, links)
		rest_ns -= link->cost_ns;
	if (rest_ns > build->floor_ns / 10)
		display_row("%7s %9s  %sthe tools' and scripts' own work",
			    display_percent((double)rest_ns, (double)build->floor_ns).text,
			    display_duration(rest_ns).text,
			    links.count < build->chain.count ? "shorter steps, and " : "");
}

char *report_predictions(const struct build *build)
{
	char *line = NULL;
	for (const struct prediction *each = build->predictions; each->jobs; each++) {
		string_append(&line, "%s-j%u %s", line ? ", " : "", each->jobs,
			      display_duration(each->wall_ns).text);
		if (each->wall_ns <= build->floor_ns)
			break;
	}
	return line;
}

void report_print_build(const struct report *report)
{
	const struct build *build = report->build;
	if (build_has_graph(build)) {
		print_chain(report);
		OWNED(free) char *predictions = report_predictions(build);
		display_line("  Predicted: %s", predictions);
		for (size_t i = 0; i < SHOWN(report, build->costly_inputs) && i < FEW_ROWS; i++) {
			const struct costly_input *input = &build->costly_inputs.items[i];
			if (!i)
				display_heading(
					"Costly to touch (CPU time to rebuild, and steps that read it)");
			display_row("%9s %7s  %s", display_duration(input->rebuild_cpu_ns).text,
				    display_count(input->readers).text,
				    path_from(build->directory, input->path));
		}
	}
	for (size_t i = 0; build && i < SHOWN(report, build->races); i++) {
		const struct conflict *race = &build->races.items[i];
		OWNED(free) char *reader = tagged_step(report, race->reader);
		OWNED(free) char *writer = tagged_step(report, race->writer);
		if (!i)
			display_heading("Missing dependencies: %s%s",
					build->may_have_more_races ? "at least " : "",
					display_count(build->races.count).text);
		display_line("  %s needs %s, but did not wait for %s to write it", reader,
			     path_from(build->directory, build->log.paths.items[race->path]),
			     writer);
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
