// Profiles in the Firefox Profiler's processed format. Version 60 is the first in which threads
// share their stacks, and the profiler upgrades it to its own.
#include <inttypes.h>

#include "analysis/recorded_verdict.h"
#include "base/clock.h"
#include "base/memory.h"
#include "export/firefox_tables.h"
#include "export/tracks.h"

struct writer {
	FILE *out;
	const struct export_input *input;
	const struct tracks *tracks;
	const struct stack_table *table;
	struct firefox_strings *strings;
};

struct marker {
	enum {
		MARKER_PROCESS,
		MARKER_FAILURE,
		MARKER_THREAD,
		MARKER_TRIGGER,
		MARKER_CALL
	} kind;
	enum firefox_category category;
	const char *name;
	int64_t start_ns, end_ns; // an instant's end is NO_DURATION
	uint32_t call;
};
DEFINE_ARRAY(marker_array, struct marker);

#define FIELD(key, label, format) \
	"{\"key\":\"" key "\",\"label\":\"" label "\",\"format\":\"" format "\"}"
#define TEXT_FIELD(key, label) FIELD(key, label, "unique-string")
#define SCHEMA(name, label, places, fields)                                                 \
	"{\"name\":\"" name "\",\"chartLabel\":\"" label "\",\"tableLabel\":\"" label "\"," \
	"\"display\":[\"marker-chart\",\"marker-table\"" places "],\"fields\":[" fields "]}"
#define ON_TIMELINE ",\"timeline-overview\""

// clang-format off
static const char *const schemas[] = {
	SCHEMA("Process", "{marker.data.command}", "",
	       TEXT_FIELD("command", "Command") ","
	       TEXT_FIELD("directory", "Directory") ","
	       TEXT_FIELD("status", "Status") ","
	       FIELD("id", "Id in the recording", "string") ","
	       FIELD("parent_id", "Parent's id", "string")),
	SCHEMA("Failure", "{marker.data.status}", ON_TIMELINE, TEXT_FIELD("status", "Status")),
	SCHEMA("Trigger", "{marker.data.description}", ON_TIMELINE, TEXT_FIELD("description", "Cause")),
	SCHEMA("Call", "{marker.data.values}", ON_TIMELINE,
	       TEXT_FIELD("values", "Values") "," TEXT_FIELD("note", "Note")),
};
// clang-format on

static void write_milliseconds(int64_t time_ns, FILE *out)
{
	if (time_ns < 0)
		fputs("null", out);
	else
		fprintf(out, "%" PRId64 ".%06" PRId64, time_ns / MILLISECOND,
			time_ns % MILLISECOND);
}

static void write_time(const char *name, int64_t time_ns, FILE *out)
{
	fprintf(out, ",\"%s\":", name);
	write_milliseconds(time_ns, out);
}

static void write_id(const char *name, struct task_id id, FILE *out)
{
	if (id.reuses)
		fprintf(out, ",\"%s\":\"%u.%u\"", name, id.number, id.reuses);
	else
		fprintf(out, ",\"%s\":\"%u\"", name, id.number);
}

static int64_t interval_ns(const struct metric *metric)
{
	int64_t interval = metric->source.frequency > 0 ? SECOND / metric->source.frequency
			   : metric->counts_samples	? metric->source.period
							: 0;
	return interval > 0 ? interval : MILLISECOND;
}

static void write_meta(const struct export_input *input, FILE *out)
{
	static const char *const categories[] = {
#define X(constant, name, colour) \
	"{\"name\":\"" name "\",\"color\":\"" colour "\",\"subcategories\":[\"Other\"]}",
		FIREFOX_CATEGORIES(X)
#undef X
	};
	const struct profile *profile = input->profile;
	// Without `symbolicated`, the profiler would ask Mozilla's server about the libraries.
	fputs("\"meta\":{\"preprocessedProfileVersion\":60,\"version\":32,\"symbolicated\":true,"
	      "\"processType\":0,\"stackwalk\":1,\"importedFrom\":\"emberline\","
	      "\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,"
	      "\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"},"
	      "\"product\":",
	      out);
	firefox_write_text(profile->title, out);
	fprintf(out, ",\"logicalCPUs\":%" PRId64, input->processes->cpus);
	write_time("interval", interval_ns(&profile->metric), out);
	write_time("startTime",
		   clamp(reader_info_number(input->reader, "start_unix_ns"), 0, INT64_MAX), out);
	write_time("profilingStartTime", input->selection->from_ns, out);
	write_time("profilingEndTime", input->selection->to_ns, out);
	WRITE_COLUMN(out, "categories", COUNT_OF(categories), fputs(categories[row], out));
	WRITE_COLUMN(out, "markerSchema", COUNT_OF(schemas), fputs(schemas[row], out));
	fputs(",\"extra\":[{\"label\":\"Recording\",\"entries\":["
	      "{\"label\":\"Call trees count\",\"format\":\"string\",\"value\":",
	      out);
	firefox_write_text(metric_measure_name(&profile->metric), out);
	struct verdict verdict = verdict_of_recording(input->reader);
	OWNED(free) char *summary = verdict_summary(&verdict);
	fputs("},{\"label\":\"Quality\",\"format\":\"string\",\"value\":", out);
	firefox_write_text(summary, out);
	fputs("}]}]}", out);
}

static void write_samples(const struct writer *writer, const struct thread_track *thread)
{
	FILE *out = writer->out;
	const struct timeline_sample *samples = writer->input->timeline->samples.items;
	struct u32_array indexes = thread->samples;
	const uint32_t *stacks = writer->table->entry_stacks.items;
	size_t count = indexes.count;
	fprintf(out, ",\"samples\":{\"length\":%zu,\"weightType\":\"samples\"", count);
	WRITE_COLUMN(out, "stack", count,
		     fprintf(out, "%u", stacks[samples[indexes.items[row]].entry] - 1));
	WRITE_COLUMN(out, "time", count,
		     write_milliseconds(samples[indexes.items[row]].time_ns, out));
	// Without CPU times, a thread would be drawn as busy in the gaps between its samples.
	fputs(writer->input->profile->metric.counts_samples
		      ? ",\"weight\":null,\"threadCPUDelta\":["
		      : ",\"weight\":[",
	      out);
	for (size_t row = 0; row < count; row++)
		fprintf(out, "%s%" PRIu64, row ? "," : "", samples[indexes.items[row]].weight);
	fputs("]}", out);
}

// A trigger goes on the first track, unless its own thread has one.
static bool has_trigger(const struct writer *writer, const struct thread_track *thread)
{
	const struct trigger_mark *trigger = &writer->input->timeline->trigger;
	const struct tracks *tracks = writer->tracks;
	size_t track = (uint64_t)trigger->thread < tracks->by_thread.count
			       ? tracks->by_thread.items[trigger->thread]
			       : 0;
	if (track >= tracks->threads.count ||
	    tracks->processes.items[tracks->threads.items[track].process].id != trigger->process)
		track = 0;
	return trigger->kind && thread == &tracks->threads.items[track];
}

static struct marker_array list_markers(const struct writer *writer,
					const struct thread_track *thread)
{
	const struct process_track *process = &writer->tracks->processes.items[thread->process];
	struct marker_array markers = { 0 };
	if (!thread->is_main)
		array_push(&markers, (struct marker){ MARKER_THREAD, CATEGORY_LIFETIME, "Thread",
						      thread->start_ns, thread->end_ns, 0 });
	else if (process->id)
		array_push(&markers, (struct marker){ MARKER_PROCESS, CATEGORY_LIFETIME, "Process",
						      process->start_ns, process->end_ns, 0 });

	array_each(index, thread->calls) {
		const struct timeline_call *call = &writer->input->timeline->calls.items[*index];
		int64_t end_ns = call->duration_ns == NO_DURATION ? NO_DURATION : call_end_ns(call);
		array_push(&markers, (struct marker){ MARKER_CALL, CATEGORY_PROBE, call->probe,
						      call->start_ns, end_ns, *index });
	}
	if (thread->is_main && process->has_failed)
		array_push(&markers, (struct marker){ MARKER_FAILURE, CATEGORY_FAILURE, "Failure",
						      process->end_ns, NO_DURATION, 0 });
	if (has_trigger(writer, thread))
		array_push(&markers, (struct marker){ MARKER_TRIGGER, CATEGORY_FAILURE, "Trigger",
						      writer->input->timeline->trigger.time_ns,
						      NO_DURATION, 0 });
	return markers;
}

static void write_process_data(const struct writer *writer, const struct process_track *process)
{
	uint32_t parent = writer->input->processes->nodes.items[process->id].parent;
	size_t command = firefox_string(writer->strings, process->command);
	size_t directory = firefox_string(writer->strings, process->directory);
	size_t status = firefox_string(writer->strings, process->status);
	fprintf(writer->out,
		"{\"type\":\"Process\",\"command\":%zu,\"directory\":%zu,\"status\":%zu,\"id\":\"%u\"",
		command, directory, status, process->id);
	if (parent)
		fprintf(writer->out, ",\"parent_id\":\"%u\"", parent);
	fputc('}', writer->out);
}

// The values stay text, in which a 64-bit number keeps all its digits.
static void write_call_data(const struct writer *writer, uint32_t index)
{
	const struct timeline_call *call = &writer->input->timeline->calls.items[index];
	uint32_t stack = writer->table->call_stacks.items[index];
	fprintf(writer->out, "{\"type\":\"Call\",\"values\":%zu",
		firefox_string(writer->strings, call->items));
	if (*call->note)
		fprintf(writer->out, ",\"note\":%zu", firefox_string(writer->strings, call->note));
	if (stack)
		fprintf(writer->out, ",\"cause\":{\"stack\":%u}", stack - 1);
	fputc('}', writer->out);
}

static void write_marker_data(const struct writer *writer, const struct process_track *process,
			      const struct marker *marker)
{
	switch (marker->kind) {
	case MARKER_PROCESS:
		write_process_data(writer, process);
		break;
	case MARKER_FAILURE:
		fprintf(writer->out, "{\"type\":\"Failure\",\"status\":%zu}",
			firefox_string(writer->strings, process->status));
		break;
	case MARKER_THREAD:
		fputs("null", writer->out);
		break;
	case MARKER_TRIGGER:
		fprintf(writer->out, "{\"type\":\"Trigger\",\"description\":%zu}",
			firefox_string(writer->strings,
				       writer->input->timeline->trigger.description));
		break;
	case MARKER_CALL:
		write_call_data(writer, marker->call);
		break;
	}
}

static void write_markers(const struct writer *writer, const struct thread_track *thread)
{
	enum {
		INSTANT,
		INTERVAL
	};
	FILE *out = writer->out;
	const struct process_track *process = &writer->tracks->processes.items[thread->process];
	OWNED_ARRAY struct marker_array markers = list_markers(writer, thread);
	size_t count = markers.count;
	fprintf(out, ",\"markers\":{\"length\":%zu", count);
	WRITE_COLUMN(out, "name", count,
		     fprintf(out, "%zu", firefox_string(writer->strings, markers.items[row].name)));
	WRITE_COLUMN(out, "category", count, fprintf(out, "%u", markers.items[row].category));
	WRITE_COLUMN(
		out, "phase", count,
		fprintf(out, "%d", markers.items[row].end_ns == NO_DURATION ? INSTANT : INTERVAL));
	WRITE_COLUMN(out, "startTime", count, write_milliseconds(markers.items[row].start_ns, out));
	WRITE_COLUMN(out, "endTime", count, write_milliseconds(markers.items[row].end_ns, out));
	WRITE_COLUMN(out, "data", count, write_marker_data(writer, process, &markers.items[row]));
	fputc('}', out);
}

static void write_thread(const struct writer *writer, const struct thread_track *thread)
{
	FILE *out = writer->out;
	const struct process_track *process = &writer->tracks->processes.items[thread->process];
	fprintf(out,
		"\n{\"processType\":\"default\",\"pausedRanges\":[],\"isMainThread\":%s,\"name\":",
		thread->is_main ? "true" : "false");
	firefox_write_text(thread->name, out);
	fputs(",\"processName\":", out);
	firefox_write_text(process->label, out);
	write_id("pid", process->pid, out);
	write_id("tid", thread->tid, out);
	write_time("processStartupTime", process->start_ns, out);
	write_time("processShutdownTime", process->end_ns, out);
	write_time("registerTime", thread->start_ns, out);
	write_time("unregisterTime", thread->end_ns, out);
	write_samples(writer, thread);
	write_markers(writer, thread);
	fputc('}', out);
}

struct ember_error *export_firefox(const struct export_input *input, FILE *out)
{
	CLEANUP(tracks_deinit) struct tracks tracks = tracks_build(input);
	CLEANUP(stack_table_deinit)
	struct stack_table table = stack_table_build(input->profile, input->timeline);
	CLEANUP(firefox_strings_deinit) struct firefox_strings strings = { 0 };
	struct writer writer = { out, input, &tracks, &table, &strings };
	fputc('{', out);
	write_meta(input, out);
	WRITE_COLUMN(out, "threads", tracks.threads.count,
		     write_thread(&writer, &tracks.threads.items[row]));
	firefox_write_tables(input->profile, &table, &strings, out);
	fputs("}\n", out);
	return NULL;
}
