// What the page shows of a build: see web/viewer/build.js.
#include "analysis/builds/build.h"
#include "analysis/memory_use.h"
#include "export/page_columns.h"
#include "export/page_data.h"

#define ROWS 5
#define CHAIN_ROWS 8

static json_t *step_json(const struct process_tree *tree, const struct build *build,
			 uint32_t number)
{
	OWNED(free) char *label = step_label(tree, &build->steps.all.items[number]);
	return json_pack("{sI so}", "process", NUMBER(build->steps.all.items[number].process),
			 "label", printable(label));
}

static json_t *path_json(const struct build *build, const char *path)
{
	return printable(path_from(build->directory, path));
}

static json_t *build_json(const struct process_tree *tree, const struct build *build)
{
	if (!build || (!build_has_graph(build) && !build->races.count))
		return json_null();
	json_t *chain = json_array(), *predictions = json_array(), *inputs = json_array(),
	       *races = json_array();
	OWNED_ARRAY struct chain_link_array links = build_costliest_links(build, CHAIN_ROWS);
	array_each(link, links)
		json_array_append_new(
			chain, json_pack("{so sI so}", "step", step_json(tree, build, link->step),
					 "cost", NUMBER(link->cost_ns), "via",
					 printable(basename(build->log.paths.items[link->via]))));
	for (const struct prediction *each = build->predictions; each->jobs; each++)
		if (each == build->predictions || each[-1].wall_ns > build->floor_ns)
			json_array_append_new(predictions,
					      json_pack("{sI sI}", "jobs", NUMBER(each->jobs),
							"wall", NUMBER(each->wall_ns)));
	array_each(input, build->costly_inputs)
		json_array_append_new(inputs,
				      json_pack("{so sI sI}", "path", path_json(build, input->path),
						"readers", NUMBER(input->readers), "cpu",
						NUMBER(input->rebuild_cpu_ns)));
	each_of_first(race, build->races, ROWS)
		json_array_append_new(
			races, json_pack("{so so so}", "path",
					 path_json(build, build->log.paths.items[race->path]),
					 "reader", step_json(tree, build, race->reader), "writer",
					 step_json(tree, build, race->writer)));

	// The page has its own way to show times, and puts them in.
	OWNED(free) char *advice = build_advice(build, "{step}", "{enough}", "{wall}");
	return json_pack("{ss so sI sI sI sb sI so so so sI so}", "advice", advice, "longest",
			 step_json(tree, build, build->longest_step), "enough",
			 NUMBER(build->enough.wall_ns), "wall", NUMBER(build->wall_ns), "floor",
			 NUMBER(build->floor_ns), "isUncertain", build->is_uncertain, "length",
			 NUMBER(build->chain.count), "chain", chain, "predictions", predictions,
			 "inputs", inputs, "raceCount", NUMBER(build->races.count), "races", races);
}

struct ember_error *page_write_build(const struct export_input *input, FILE *out)
{
	OWNED(build_destroy) struct build *build = NULL;
	TRY(build_analyse(input->reader, input->selection, (struct step_scale_array){ 0 }, ROWS,
			  &build));
	CLEANUP(memory_use_deinit) struct memory_use memory = { 0 };
	TRY(memory_use_load(input->reader, input->processes, &memory));
	CLEANUP(memory_peak_deinit)
	struct memory_peak peak = memory_peak_find(&memory, input->selection);

	OWNED(json_decref)
	json_t *members = json_pack("{so s{sI sI sI sb}}", "build",
				    build_json(input->processes, build), "peak", "bytes",
				    NUMBER(peak.bytes), "time", NUMBER(peak.time_ns), "processes",
				    NUMBER(peak.processes.count), "isEstimate", memory.is_estimate);
	json_dumpf(members, out, JSON_COMPACT | JSON_EMBED);
	fputc(',', out);
	return NULL;
}
