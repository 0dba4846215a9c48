// What the page shows of a build, and of memory over time: see web/viewer/build.js.
#include "analysis/builds/build.h"
#include "analysis/memory_use.h"
#include "export/page_columns.h"
#include "export/page_data.h"
#include "export/page_steps.h"

#define COSTLY_INPUTS 10
#define MEMORY_LEVELS 4000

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

static json_t *chain_json(const struct process_tree *tree, const struct build *build)
{
	json_t *chain = json_array();
	array_each(link, ARRAY_IF(build_has_graph(build), build->chain))
		json_array_append_new(
			chain, json_pack("{so sI so}", "step", step_json(tree, build, link->step),
					 "cost", NUMBER(link->cost_ns), "via",
					 printable(basename(build->log.paths.items[link->via]))));
	return chain;
}

// Every process that is part of a step of the chain.
static json_t *on_path_json(const struct build *build)
{
	OWNED(free) bool *is_on_path = memory_zeroed(build->steps.all.count, sizeof(bool));
	array_each(link, ARRAY_IF(build_has_graph(build), build->chain))
		is_on_path[link->step] = true;
	json_t *ids = json_array();
	for (size_t id = 1; id < build->steps.of_process.count; id++)
		if (is_on_path[build->steps.of_process.items[id]])
			json_array_append_new(ids, json_integer(NUMBER(id)));
	return ids;
}

static json_t *build_json(const struct process_tree *tree, const struct build *build)
{
	if (!build || (!build_has_graph(build) && !build->races.count))
		return json_null();
	json_t *predictions = json_array(), *inputs = json_array(), *races = json_array();
	for (const struct prediction *each = build->predictions; each->jobs; each++)
		json_array_append_new(predictions, json_pack("{sI sI}", "jobs", NUMBER(each->jobs),
							     "wall", NUMBER(each->wall_ns)));
	array_each(input, build->costly_inputs)
		json_array_append_new(inputs,
				      json_pack("{so sI sI}", "path", path_json(build, input->path),
						"readers", NUMBER(input->readers), "cpu",
						NUMBER(input->rebuild_cpu_ns)));
	array_each(race, build->races)
		json_array_append_new(
			races, json_pack("{so so so}", "path",
					 path_json(build, build->log.paths.items[race->path]),
					 "reader", step_json(tree, build, race->reader), "writer",
					 step_json(tree, build, race->writer)));

	// The page has its own way to show times, and puts them in.
	OWNED(free) char *advice = build_advice(build, "{step}", "{enough}", "{wall}");
	return json_pack("{sb ss so sI sI sI sI sb so so so so so sb}", "hasGraph",
			 build_has_graph(build), "advice", advice, "longest",
			 step_json(tree, build, build->longest_step), "enough",
			 NUMBER(build->enough.wall_ns), "wall", NUMBER(build->wall_ns), "jobs",
			 NUMBER(build->most_jobs), "floor", NUMBER(build->floor_ns), "isUncertain",
			 build->is_uncertain, "chain", chain_json(tree, build), "onPath",
			 on_path_json(build), "predictions", predictions, "inputs", inputs, "races",
			 races, "mayHaveMoreRaces", build->may_have_more_races);
}

static struct ember_error *write_memory(const struct export_input *input, FILE *out)
{
	CLEANUP(memory_use_deinit) struct memory_use memory = { 0 };
	TRY(memory_use_load(input->reader, input->processes, &memory));
	CLEANUP(memory_peak_deinit)
	struct memory_peak peak = memory_peak_find(&memory, input->selection);
	OWNED(json_decref)
	json_t *members = json_pack("{s{sI sI sI sb}}", "peak", "bytes", NUMBER(peak.bytes), "time",
				    NUMBER(peak.time_ns), "processes", NUMBER(peak.processes.count),
				    "isEstimate", memory.is_estimate);
	json_dumpf(members, out, JSON_COMPACT | JSON_EMBED);

	OWNED_ARRAY struct memory_level_array levels =
		memory_levels_find(&memory, input->selection, &peak, MEMORY_LEVELS);
	fputs(",\"memory\":{", out);
	COLUMN("time", levels.count, put_number, levels.items[i].time_ns, ",");
	COLUMN("bytes", levels.count, put_number, levels.items[i].bytes, "},");
	return NULL;
}

struct ember_error *page_write_build(const struct export_input *input, FILE *out)
{
	// A narrowed page gets no build, and so none of its paths.
	OWNED(build_destroy) struct build *build = NULL;
	TRY(build_analyse_with_files(input->reader, input->selection, COSTLY_INPUTS, &build));
	OWNED(json_decref) json_t *findings = build_json(input->processes, build);
	fputs("\"build\":", out);
	json_dumpf(findings, out, JSON_COMPACT | JSON_ENCODE_ANY);
	fputs(",\"steps\":", out);
	page_write_steps(input->processes, build, out);
	fputc(',', out);
	return write_memory(input, out);
}
