// The small parts of the page's data: its totals, how far it can be trusted, and the report's
// findings.
#include <inttypes.h>

#include "analysis/cores.h"
#include "analysis/labels.h"
#include "analysis/probe_totals.h"
#include "analysis/recorded_verdict.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "export/page_columns.h"
#include "export/page_data.h"

#define ROWS 5
#define FEW_ROWS 3

__attribute__((format(printf, 2, 3))) static void add_note(json_t *notes, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	OWNED(free) char *text = string_vformat(format, arguments);
	va_end(arguments);
	json_array_append_new(notes, printable(text));
}

static json_t *notes_json(const struct page_data *page, const struct core_use *use)
{
	const struct export_input *input = page->input;
	const struct findings *findings = &page->findings;
	const struct profile *profile = input->profile;
	json_t *notes = json_array();
	OWNED(free) char *warning = verdict_warning(input->reader);
	if (warning)
		add_note(notes, "This recording: %s.", warning);
	const struct trigger_mark *trigger = &input->timeline->trigger;
	if (trigger->kind)
		add_note(notes, "Triggered at %.3f s by %s.", (double)trigger->time_ns / 1e9,
			 trigger->description);
	if (profile->samples && !reader_info_number(input->reader, "symbolized"))
		add_note(notes, "It was recorded without names; emberline symbolize adds them.");
	array_each(object, profile->objects) {
		if (object->kind == CODE_JIT && *object->problem) {
			add_note(notes, "In one process or more, %s.", object->problem);
			break;
		}
	}
	if (findings->waiting_client) {
		const char *name = input->processes->nodes.items[findings->waiting_client].name;
		add_note(
			notes,
			"The command mostly waited, in %s. If a daemon did its work, record that too: add %s.",
			name, daemon_advice(name));
	}
	if (core_use_suggests_other_work(use, findings->runnable_ns - findings->throttled_ns))
		add_note(notes, OTHER_WORK_NOTE);
	// A few incomplete stacks are not worth the room; the figure at the top has them.
	array_each(outcome, profile->outcomes)
		if (outcome->class == STACK_INCOMPLETE && outcome->samples > profile->samples / 100)
			add_note(notes, "%" PRIu64 " stacks are incomplete (%s): %s.",
				 outcome->samples, outcome->name, outcome->advice);
	array_each(note, page->notes)
		add_note(notes, "%s", *note);
	if (input->timeline->calls.count > PAGE_CALL_LIMIT)
		add_note(
			notes,
			"Only the first %d of %zu calls are in this page; --from and --to choose others.",
			PAGE_CALL_LIMIT, input->timeline->calls.count);
	return notes;
}

static json_t *summary_json(const struct page_data *page, const struct core_use *use)
{
	const struct export_input *input = page->input;
	const struct findings *findings = &page->findings;
	const struct profile *profile = input->profile;
	struct verdict verdict = verdict_of_recording(input->reader);
	OWNED(free)
	char *ending =
		findings->command ? process_ending(input->processes, findings->command) : NULL;
	// Without a process, the timeline still needs a length.
	int64_t start_ns = use->span_ns ? use->start_ns : input->selection->from_ns;
	int64_t end_ns = use->span_ns ? start_ns + use->span_ns : input->selection->to_ns;
	return json_pack("{sb so sI sI so so so sI sI sf sf sI sI sI sI sI sI sI so sb so}",
			 "isOfCalls", profile->metric.call_weight != CALL_WEIGHT_NONE, "ending",
			 printable(ending), "runnable", NUMBER(findings->runnable_ns), "throttled",
			 NUMBER(findings->throttled_ns), "title", printable(profile->title), "host",
			 printable(reader_info(input->reader, "host")), "event",
			 printable(profile->metric.label), "start", NUMBER(start_ns), "end",
			 NUMBER(end_ns), "cpus", use->available, "cores", use->average, "processes",
			 NUMBER(findings->count), "failed", NUMBER(findings->failed_count), "cpu",
			 NUMBER(findings->cpu_ns), "path", NUMBER(findings->path_ns), "complete",
			 NUMBER(profile_count(profile, STACK_COMPLETE)), "incomplete",
			 NUMBER(profile_count(profile, STACK_INCOMPLETE)), "kernelOnly",
			 NUMBER(profile_count(profile, STACK_KERNEL_ONLY)), "verdict",
			 verdict_json(&verdict), "isWindow",
			 input->selection->from_ns ||
				 input->selection->to_ns < input->processes->duration_ns,
			 "notes", notes_json(page, use));
}

// Adds a row to one list of the findings, and returns it. `text` may be NULL.
static json_t *add_row(json_t *lists, const char *list, uint64_t value, uint32_t process,
		       uint64_t count, const char *text)
{
	json_t *row = json_pack("{sI sI sI so}", "value", NUMBER(value), "process", NUMBER(process),
				"count", NUMBER(count), "text", printable(text));
	json_array_append_new(json_object_get(lists, list), row);
	return row;
}

static json_t *findings_json(const struct process_tree *tree, const struct findings *findings,
			     const struct blockers *blockers, const struct core_use *use,
			     struct probe_total_array probes)
{
	json_t *lists = json_pack("{s[] s[] s[] s[] s[] s[] s[] s[]}", "failures", "path",
				  "programs", "idle", "repeats", "probes", "slowest", "largest");
	array_each(group, findings->failures) {
		OWNED(free) char *how = process_ending(tree, group->example);
		add_row(lists, "failures", (uint64_t)tree->nodes.items[group->example].end_ns,
			group->example, group->count, how);
	}
	each_of_first(program, findings->programs, ROWS)
		add_row(lists, "programs", program->cpu_ns, 0, program->runs, program->key);
	each_of_first(stretch, use->stretches, FEW_ROWS)
		json_object_update_new(
			add_row(lists, "idle", (uint64_t)(stretch->end_ns - stretch->start_ns),
				stretch->running[0], 0, NULL),
			json_pack("{sI sI sf}", "start", NUMBER(stretch->start_ns), "end",
				  NUMBER(stretch->end_ns), "cores", stretch->cores));
	each_of_first(group, findings->repeats, FEW_ROWS)
		add_row(lists, "repeats", group->wall_ns, group->example, group->count, NULL);
	each_of_first(probe, probes, ROWS)
		add_row(lists, "probes", (uint64_t)probe->total_ns, 0, probe->calls, probe->name);
	// With one process, these would only repeat the summary.
	if (findings->count < 2)
		return lists;
	each_of_first(group, findings->path_processes, ROWS) {
		struct blocker blocker = blockers_of_process(blockers, group->example);
		add_row(lists, "path", group->wall_ns, group->example, 0,
			blocker.blocked_ns > group->wall_ns / 2 ? blocker.reason : NULL);
	}
	each_of_first(id, findings->slowest, FEW_ROWS)
		add_row(lists, "slowest", (uint64_t)tree->nodes.items[*id].own_wall_ns, *id, 0,
			NULL);
	each_of_first(id, findings->largest, FEW_ROWS)
		add_row(lists, "largest", (uint64_t)tree->nodes.items[*id].max_rss_bytes, *id, 0,
			NULL);
	return lists;
}

struct ember_error *page_write_summary(const struct page_data *page, FILE *out)
{
	const struct export_input *input = page->input;
	CLEANUP(core_use_deinit) struct core_use use = { 0 };
	CLEANUP(probe_totals_free) struct probe_total_array probes = { 0 };
	struct sample_filter filter = selection_filter(input->selection);
	TRY(core_use_find(input->reader, input->selection, FEW_ROWS, &use));
	TRY(probe_totals_find(input->reader, &filter, &probes));

	json_t *values = json_array();
	array_each(cores, use.cores)
		json_array_append_new(values, json_real(*cores));
	OWNED(json_decref)
	json_t *members =
		json_pack("{so so s{sI sI so}}", "summary", summary_json(page, &use), "findings",
			  findings_json(input->processes, &page->findings, &page->waiting.blockers,
					&use, probes),
			  "cores", "start", NUMBER(use.start_ns), "interval",
			  NUMBER(use.interval_ns), "values", values);
	const struct trigger_mark *trigger = &input->timeline->trigger;
	json_object_set_new(members, "trigger",
			    trigger->kind ? json_integer(trigger->time_ns) : json_null());
	json_dumpf(members, out, JSON_COMPACT | JSON_EMBED);
	return NULL;
}
