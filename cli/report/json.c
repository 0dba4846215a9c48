// The report for scripts. docs/commands.md describes each field.
#include "base/json.h"
#include "analysis/labels.h"
#include "analysis/quotas.h"
#include "analysis/recorded_verdict.h"
#include "analysis/rerun.h"
#include "base/memory.h"
#include "report/report.h"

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

static json_t *take_text(char *text)
{
	OWNED(free) char *owned = text;
	return json_text(owned);
}

// Adds which process an object is about.
static json_t *about(const struct report *report, uint32_t id, json_t *object)
{
	json_object_set_new(object, "process_id", json_integer(id));
	json_object_set_new(object, "label", take_text(process_label(report->processes, id)));
	json_object_set_new(object, "command", take_text(process_command(report->processes, id)));
	return object;
}

static json_t *processes_json(const struct report *report)
{
	const struct findings *findings = &report->findings;
	return json_pack("{sI sI sI sI sI sI sI}", "total", NUMBER(findings->count), "failed",
			 NUMBER(findings->failed_count), "began_earlier",
			 NUMBER(findings->earlier_count), "still_running",
			 NUMBER(findings->running_count), "cpu_ns", NUMBER(findings->cpu_ns),
			 "runnable_ns", NUMBER(findings->runnable_ns), "throttled_ns",
			 NUMBER(findings->throttled_ns));
}

static json_t *cores_json(const struct report *report)
{
	const struct core_use *use = &report->cores;
	json_t *in_use = json_array(), *stretches = json_array();
	array_each(cores, use->cores)
		json_array_append_new(in_use, json_real(*cores));
	array_each(stretch, use->stretches) {
		json_t *running = json_array();
		for (size_t rank = 0; rank < STRETCH_PROCESS_COUNT && stretch->running[rank];
		     rank++)
			json_array_append_new(running,
					      about(report, stretch->running[rank], json_object()));
		json_array_append_new(stretches, json_pack("{sI sI sf so}", "start_ns",
							   NUMBER(stretch->start_ns), "end_ns",
							   NUMBER(stretch->end_ns), "cores",
							   stretch->cores, "running", running));
	}
	return json_pack("{sI so sf sb so sI sI so}", "available",
			 NUMBER(whole_cores(use->available)), "quota",
			 use->is_quota ? json_real(use->available) : json_null(), "average",
			 use->average, "is_estimate", use->is_estimate, "idle_stretches", stretches,
			 "start_ns", NUMBER(use->start_ns), "interval_ns", NUMBER(use->interval_ns),
			 "in_use", in_use);
}

static json_t *peak_json(const struct report *report)
{
	if (!report->peak.bytes)
		return json_null();
	json_t *ids = json_array();
	array_each(id, report->peak.processes)
		json_array_append_new(ids, json_integer(*id));
	return json_pack("{sI sI so sb}", "bytes", NUMBER(report->peak.bytes), "time_ns",
			 NUMBER(report->peak.time_ns), "process_ids", ids, "is_estimate",
			 report->memory.is_estimate);
}

static json_t *programs_json(const struct report *report)
{
	json_t *programs = json_array();
	for (size_t i = 0; i < SHOWN(report, report->findings.programs); i++) {
		const struct program_total *program = &report->findings.programs.items[i];
		json_array_append_new(
			programs,
			json_pack("{so sI sI sI sI sI}", "program", json_text(program->key), "runs",
				  NUMBER(program->runs), "cpu_ns", NUMBER(program->cpu_ns),
				  "wall_ns", NUMBER(program->wall_ns), "critical_path_ns",
				  NUMBER(program->path_ns), "max_rss_bytes",
				  NUMBER(program->max_rss_bytes)));
	}
	return programs;
}

static json_t *ranking_json(const struct report *report, struct u32_array ids)
{
	json_t *ranking = json_array();
	for (size_t i = 0; i < SHOWN(report, ids); i++) {
		const struct process_node *process = &report->processes->nodes.items[ids.items[i]];
		json_array_append_new(
			ranking, about(report, ids.items[i],
				       json_pack("{sI sI sI sI}", "wall_ns",
						 NUMBER(process_wall_ns(process)), "own_wall_ns",
						 NUMBER(process->own_wall_ns), "cpu_ns",
						 NUMBER(process->cpu_ns), "max_rss_bytes",
						 NUMBER(process->max_rss_bytes))));
	}
	return ranking;
}

static void add_failure(const struct process_tree *tree, uint32_t id, json_t *object)
{
	json_object_set_new(object, "failure", take_text(process_ending(tree, id)));
	json_object_set_new(object, "rerun", take_text(process_rerun_command(tree, id)));
	json_object_set_new(object, "rerun_caveat", json_text(process_rerun_caveat(tree, id)));
}

static json_t *groups_json(const struct report *report, struct process_group_array groups,
			   bool are_failures)
{
	json_t *list = json_array();
	for (size_t i = 0; i < SHOWN(report, groups); i++) {
		json_t *item = json_pack("{sI sI}", "count", NUMBER(groups.items[i].count),
					 "wall_ns", NUMBER(groups.items[i].wall_ns));
		if (are_failures)
			add_failure(report->processes, groups.items[i].example, item);
		json_array_append_new(list, about(report, groups.items[i].example, item));
	}
	return list;
}

static json_t *functions_json(const struct report *report, struct hot_function_array hottest)
{
	json_t *functions = json_array();
	for (size_t i = 0; i < SHOWN(report, hottest) && hottest.items[i].self; i++) {
		const struct hot_function *function = &hottest.items[i];
		json_array_append_new(
			functions,
			json_pack("{so so sI sI}", "function", json_text(function->label->name),
				  "object", json_text(function->label->object), "self",
				  NUMBER(function->self), "total", NUMBER(function->total)));
	}
	return functions;
}

static json_t *paths_json(const struct report *report, struct hot_path_array hottest)
{
	json_t *paths = json_array();
	for (size_t i = 0; i < SHOWN(report, hottest); i++) {
		const struct hot_path *path = &hottest.items[i];
		json_t *calls = json_array();
		for (size_t depth = 0; depth < HOT_PATH_DEPTH && path->key.calls[depth]; depth++)
			json_array_append_new(calls, json_text(path->key.calls[depth]->name));
		json_array_append_new(paths, json_pack("{so so sI}", "program",
						       json_text(path->key.program->name), "calls",
						       calls, "count", NUMBER(path->samples)));
	}
	return paths;
}

static json_t *waits_json(const struct report *report)
{
	if (!report->waiting.profile)
		return json_null();
	return json_pack("{sI so so so so}", "blocked_ns",
			 NUMBER(microseconds_ns(report->waiting.profile->weight)), "total",
			 counter(report, "waits.total"), "lost", counter(report, "waits.lost"),
			 "top_paths", paths_json(report, report->hot_waits.paths), "causes",
			 report_causes_json(report));
}

static json_t *branches_json(const struct report *report)
{
	json_t *branches = json_array();
	for (size_t i = 0; i < SHOWN(report, report->branches); i++) {
		const struct hot_branch *branch = &report->branches.items[i];
		json_array_append_new(
			branches, json_pack("{so so sI sI}", "from",
					    take_text(report_place(report, branch->key.from)), "to",
					    take_text(report_place(report, branch->key.to)),
					    "count", NUMBER(branch->count), "mispredicted",
					    NUMBER(branch->mispredicted)));
	}
	return branches;
}

static json_t *probes_json(const struct report *report)
{
	json_t *probes = json_array();
	array_each(total, report->probes)
		json_array_append_new(probes,
				      json_pack("{so sI sI sI sI}", "probe", json_text(total->name),
						"count", NUMBER(total->calls), "returned",
						NUMBER(total->returned), "total_ns",
						NUMBER(total->total_ns), "max_ns",
						NUMBER(total->longest_ns)));
	return probes;
}

// Consumes `value`.
static void print_value(json_t *value)
{
	OWNED(free)
	char *text =
		json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(4));
	fputs(text ?: "null", stdout);
	json_decref(value);
}

static void print_member(const char *name, json_t *value)
{
	printf("\"%s\": ", name);
	print_value(value);
	puts(",");
}

static json_t *sources_json(const struct reader *reader)
{
	json_t *sources = json_array();
	array_each(source, reader_sources(reader))
		json_array_append_new(
			sources, json_pack("{so ss sI sI}", "name", json_text(source->name), "unit",
					   source->unit, "frequency", NUMBER(source->frequency),
					   "period", NUMBER(source->period)));
	return sources;
}

// It can have millions of steps, so they are printed one at a time.
static void print_critical_path(const struct report *report)
{
	const struct findings *findings = &report->findings;
	printf("\"critical_path\": [");
	array_each(step, findings->path) {
		puts(step == findings->path.items ? "" : ",");
		json_t *item = json_pack(
			"{sI so sI sI sf}", "process_id", NUMBER(step->process), "command",
			take_text(
				process_command_at(report->processes, step->process, step->end_ns)),
			"start_ns", NUMBER(step->start_ns), "end_ns", NUMBER(step->end_ns), "share",
			(double)(step->end_ns - step->start_ns) / (double)findings->path_ns);
		if (report->waiting.profile) {
			const struct blocker *blocker =
				&report->waiting.blockers.steps[step - findings->path.items];
			json_object_set_new(item, "blocked_ns",
					    json_integer(NUMBER(blocker->blocked_ns)));
			json_object_set_new(item, "blocked_in", json_text(blocker->reason));
		}
		print_value(item);
	}
	puts("]");
}

void report_print_json(const struct report *report)
{
	const struct reader *reader = report->reader;
	const struct findings *findings = &report->findings;
	puts("{");
	print_member("command", json_text(reader_info(reader, "command")));
	print_member("scope", json_text(reader_info(reader, "scope")));
	print_member("narrowed_to", take_text(selection_describe(&report->selection)));
	print_member("finished", json_boolean(reader_info_number(reader, "finished")));
	struct verdict verdict = verdict_of_recording(reader);
	print_member("verdict", verdict_json(&verdict));
	print_member("start_unix_ns", json_integer(report->profile->start_unix_ns));
	print_member("duration_ns", json_integer(report->profile->duration_ns));
	print_member("dropped_ns", json_integer(reader_info_number(reader, "dropped_ns")));
	print_member("trigger", report_trigger_json(report));
	const struct metric *metric = &report->profile->metric;
	const struct source *event =
		metric_find_source(reader, metric->is_sampled ? report->selection.metric : NULL);
	print_member("frequency", json_integer(event ? event->frequency : 0));
	print_member("period", json_integer(event ? event->period : 0));
	print_member("event", json_text(event ? event->name : NULL));
	print_member("sources", sources_json(reader));
	print_member("samples", samples_json(report));
	print_member("events", json_pack("{so so}", "total", counter(report, "events.total"),
					 "lost", counter(report, "events.lost")));
	print_member("processes", processes_json(report));
	print_member("threads", report_threads_json(report));
	print_member("hint", take_text(report_hint(report)));
	print_member("cores", cores_json(report));
	print_member("top_programs", programs_json(report));
	print_member("phases", groups_json(report, findings->phases, false));
	print_member("slowest", ranking_json(report, findings->slowest));
	print_member("most_memory", ranking_json(report, findings->largest));
	print_member("peak_memory", peak_json(report));
	print_member("repeated", groups_json(report, findings->repeats, false));
	print_member("failures", groups_json(report, findings->failures, true));
	print_member("top_functions", functions_json(report, report->hot.functions));
	print_member("top_script_functions", functions_json(report, report->hot.scripts));
	print_member("top_paths", paths_json(report, report->hot.paths));
	print_member("waits", waits_json(report));
	print_member("top_branches", branches_json(report));
	print_member("probes", probes_json(report));
	if (metric->call_weight)
		print_member("calls",
			     json_pack("{so sI sI sI}", "metric", json_text(metric->quantity),
				       "count", NUMBER(report->profile->samples), "sum",
				       NUMBER(report->profile->weight), "left_out",
				       NUMBER(report->profile->left_out)));
	print_member("counters", counters_json(report));
	OWNED(json_decref) json_t *build = report_build_json(report);
	const char *name;
	json_t *value;
	json_object_foreach(build, name, value)
		print_member(name, json_incref(value));
	print_critical_path(report);
	puts("}");
}
