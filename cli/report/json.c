// The report for scripts. docs/commands.md describes each field.
#include "base/json.h"
#include "base/memory.h"
#include "report/report.h"

#define NUMBER(value) ((json_int_t)(value))

static json_t *counter(const struct report *report, const char *name)
{
	return json_integer(reader_counter(report->reader, name));
}

static json_t *samples_json(const struct report *report)
{
	const struct profile *profile = report->profile;
	json_t *reasons = json_object();
	array_each(outcome, profile->outcomes)
		if (outcome->class == STACK_INCOMPLETE && outcome->samples)
			json_object_set_new(reasons, outcome->name,
					    json_integer(NUMBER(outcome->samples)));

	return json_pack("{sI sI sI sI so so sI sI sI so}", "total", NUMBER(profile->samples),
			 "complete", NUMBER(profile_count(profile, STACK_COMPLETE)), "incomplete",
			 NUMBER(profile_count(profile, STACK_INCOMPLETE)), "kernel_only",
			 NUMBER(profile_count(profile, STACK_KERNEL_ONLY)), "lost",
			 counter(report, "samples.lost"), "skipped",
			 counter(report, "samples.skipped"), "in_kernel",
			 NUMBER(profile->in_kernel), "in_user_space",
			 NUMBER(profile->samples - profile->in_kernel), "recovered",
			 NUMBER(profile->recovered), "incomplete_reasons", reasons);
}

static json_t *counters_json(const struct report *report)
{
	json_t *counters = json_object();
	map_each(entry, reader_counters(report->reader))
		json_object_set_new(counters, entry->key, json_integer(entry->value));
	return counters;
}

static json_t *programs_json(const struct report *report)
{
	json_t *programs = json_array();
	for (size_t i = 0; i < SHOWN(report, report->hot.programs); i++) {
		const struct hot_function *program = &report->hot.programs[i];
		json_array_append_new(programs, json_pack("{so sI}", "program",
							  json_text(program->label->name),
							  "samples", NUMBER(program->total)));
	}
	return programs;
}

static json_t *functions_json(const struct report *report)
{
	json_t *functions = json_array();
	for (size_t i = 0;
	     i < SHOWN(report, report->hot.functions) && report->hot.functions[i].self; i++) {
		const struct hot_function *function = &report->hot.functions[i];
		json_array_append_new(
			functions,
			json_pack("{so so sI sI}", "function", json_text(function->label->name),
				  "object", json_text(function->label->object), "self",
				  NUMBER(function->self), "total", NUMBER(function->total)));
	}
	return functions;
}

static json_t *paths_json(const struct report *report)
{
	json_t *paths = json_array();
	for (size_t i = 0; i < SHOWN(report, report->hot.paths); i++) {
		const struct hot_path *path = &report->hot.paths[i];
		json_t *calls = json_array();
		for (size_t depth = 0; depth < HOT_PATH_DEPTH && path->key.calls[depth]; depth++)
			json_array_append_new(calls, json_text(path->key.calls[depth]->name));
		json_array_append_new(paths, json_pack("{so so sI}", "program",
						       json_text(path->key.program->name), "calls",
						       calls, "samples", NUMBER(path->samples)));
	}
	return paths;
}

void report_print_json(const struct report *report)
{
	const struct reader *reader = report->reader;
	OWNED(json_decref) json_t *root = json_object();
	json_object_set_new(root, "command", json_text(reader_info(reader, "command")));
	json_object_set_new(root, "scope", json_text(reader_info(reader, "scope")));
	json_object_set_new(root, "finished", json_boolean(reader_info_number(reader, "finished")));
	json_object_set_new(root, "duration_ns", json_integer(report->profile->duration_ns));
	json_object_set_new(root, "frequency", json_integer(report->profile->frequency));
	json_object_set_new(root, "samples", samples_json(report));
	json_object_set_new(root, "events",
			    json_pack("{so so}", "total", counter(report, "events.total"), "lost",
				      counter(report, "events.lost")));
	json_object_set_new(root, "top_programs", programs_json(report));
	json_object_set_new(root, "top_functions", functions_json(report));
	json_object_set_new(root, "top_paths", paths_json(report));
	json_object_set_new(root, "counters", counters_json(report));
	json_dumpf(root, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
	putchar('\n');
}
