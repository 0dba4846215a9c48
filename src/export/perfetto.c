// Traces in Perfetto's format, timed from the start of the recording. They are written a track at a
// time, since Perfetto sorts packets, and keeps the order of those with equal times.
#include "analysis/recorded_verdict.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "export/perfetto_stream.h"
#include "export/tracks.h"

// A reused PID is made unique by adding a multiple of this. It is above any PID, and round, so the
// real one can still be read from the last digits.
#define REUSE_STEP 10000000
#define REUSE_LIMIT 100
// Some versions of Perfetto drop a slice that is inside 255 others.
#define NESTING_LIMIT 250

struct writer {
	const struct export_input *input;
	const struct tracks *tracks;
	struct perfetto_stream *stream;
	ARRAY(int32_t) pids, tids; // by track
	int32_t spare_ids;
	uint64_t last_track;
	MAP(PAIR(const char *, uint64_t)) text_ids; // by address, so that a long text is read once
};

struct annotations {
	ARRAY(Perfetto__Annotation) items;
	ARRAY(char *) texts; // which it owns
};

static void annotations_deinit(struct annotations *annotations)
{
	array_each(text, annotations->texts)
		free(*text);
	array_free(&annotations->texts);
	array_free(&annotations->items);
}

static char *keep_text(struct annotations *annotations, const char *bytes)
{
	array_push(&annotations->texts, text_printable(bytes));
	return array_last(&annotations->texts);
}

#define ANNOTATE(annotations, key, kind, field, value)                  \
	do {                                                            \
		Perfetto__Annotation item = PERFETTO__ANNOTATION__INIT; \
		item.name = keep_text(annotations, key);                \
		item.value_case = PERFETTO__ANNOTATION__VALUE_##kind;   \
		item.field = (value);                                   \
		array_push(&(annotations)->items, item);                \
	} while (0)

static void annotate_value(struct annotations *annotations, const char *key, const json_t *value)
{
	if (json_is_integer(value)) {
		ANNOTATE(annotations, key, INTEGER, integer, json_integer_value(value));
	} else if (json_is_real(value)) {
		ANNOTATE(annotations, key, REAL, real, json_real_value(value));
	} else if (json_is_boolean(value)) {
		ANNOTATE(annotations, key, TRUTH, truth, json_is_true(value));
	} else if (json_is_string(value)) {
		ANNOTATE(annotations, key, TEXT, text,
			 keep_text(annotations, json_string_value(value)));
	} else {
		OWNED(free) char *dump = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
		ANNOTATE(annotations, key, TEXT, text, keep_text(annotations, dump ?: ""));
	}
}

static void annotate_call(struct annotations *annotations, const struct timeline_call *call)
{
	OWNED(json_decref) json_t *values = json_loads(call->items, 0, NULL);
	const char *key;
	json_t *value;
	json_object_foreach(values, key, value) {
		annotate_value(annotations, key, value);
	}
	if (!json_is_object(values) && *call->items)
		ANNOTATE(annotations, "values", TEXT, text, keep_text(annotations, call->items));
	if (*call->note)
		ANNOTATE(annotations, "note", TEXT, text, keep_text(annotations, call->note));
}

static uint64_t text_id(struct writer *writer, const char *text)
{
	uint64_t id = map_get(&writer->text_ids, text);
	if (!id) {
		id = perfetto_stream_text(writer->stream, INTERNED_ANNOTATION, text);
		map_set(&writer->text_ids, text, id);
	}
	return id;
}

// Perfetto keeps 0 for the idle task.
static int32_t unique_id(struct writer *writer, struct task_id id)
{
	if (id.number && id.number < REUSE_STEP && id.reuses < REUSE_LIMIT)
		return (int32_t)(id.reuses * REUSE_STEP + id.number);
	return REUSE_LIMIT * REUSE_STEP + writer->spare_ids++;
}

static uint64_t write_track(struct writer *writer, int64_t time_ns, Perfetto__Track *track)
{
	track->id = ++writer->last_track;
	perfetto_stream_write(writer->stream, time_ns, MESSAGE(Packet, packet, .track = track));
	return track->id;
}

#define EVENT(kind, track, ...)                                                           \
	MESSAGE(Event, event, .type = PERFETTO__EVENT__TYPE__##kind, .track_id = (track), \
		__VA_ARGS__)

static void write_event(struct writer *writer, int64_t time_ns, Perfetto__Event *event,
			const struct annotations *annotations)
{
	OWNED_ARRAY ARRAY(Perfetto__Annotation *) pointers = { 0 };
	for (size_t i = 0; annotations && i < annotations->items.count; i++)
		array_push(&pointers, &annotations->items.items[i]);
	Perfetto__Event annotated = *event;
	annotated.n_annotations = pointers.count;
	annotated.annotations = pointers.items;
	perfetto_stream_write(writer->stream, time_ns,
			      MESSAGE(Packet, packet, .event = &annotated));
}

static void write_end(struct writer *writer, int64_t time_ns, uint64_t track)
{
	write_event(writer, time_ns, EVENT(END, track), NULL);
}

static void write_process(struct writer *writer, const struct process_track *process)
{
	const struct process_node *nodes = writer->input->processes->nodes.items,
				  *node = &nodes[process->id];
	char *label = (char *)process->label, *command = (char *)process->command;
	array_push(&writer->pids, unique_id(writer, process->pid));
	Perfetto__Process *descriptor =
		MESSAGE(Process, process, .pid = array_last(&writer->pids), .name = label,
			.n_command = node->has_exec, .command = &command);
	uint64_t track = write_track(writer, process->start_ns,
				     MESSAGE(Track, track, .process = descriptor));
	if (!process->id)
		return;

	CLEANUP(annotations_deinit) struct annotations details = { 0 };
	ANNOTATE(&details, "command", TEXT_ID, text_id, text_id(writer, command));
	ANNOTATE(&details, "directory", TEXT_ID, text_id, text_id(writer, process->directory));
	ANNOTATE(&details, "status", TEXT_ID, text_id, text_id(writer, process->status));
	ANNOTATE(&details, "pid", INTEGER, integer, node->pid);
	ANNOTATE(&details, "id", INTEGER, integer, process->id);
	if (node->parent)
		ANNOTATE(&details, "parent_id", INTEGER, integer, node->parent);
	write_event(writer, process->start_ns,
		    EVENT(BEGIN, track, .category = "process", .name = label), &details);
	write_end(writer, process->end_ns, track);
	if (process->has_failed)
		write_event(writer, process->end_ns,
			    EVENT(INSTANT, track, .category = "failure",
				  .name = (char *)process->status),
			    NULL);
}

// Writes its start, which is all there is of a call without a return.
static void write_call(struct writer *writer, uint32_t index, uint64_t track)
{
	const struct timeline_call *call = &writer->input->timeline->calls.items[index];
	CLEANUP(annotations_deinit) struct annotations values = { 0 };
	annotate_call(&values, call);
	uint64_t stack = perfetto_stream_stack(writer->stream,
					       writer->stream->table->call_stacks.items[index]);
	Perfetto__Event *event =
		EVENT(BEGIN, track, .category = "probe", .name = keep_text(&values, call->probe),
		      .has_stack_id = stack != 0, .stack_id = stack);
	if (call->duration_ns == NO_DURATION)
		event->type = PERFETTO__EVENT__TYPE__INSTANT;
	write_event(writer, call->start_ns, event, &values);
}

// The slices of a track must nest. A call that cannot, as with coroutines, gets a track of its own,
// and Perfetto packs those of one name together.
static void write_calls(struct writer *writer, const struct thread_track *thread, uint64_t track)
{
	OWNED_ARRAY ARRAY(int64_t) open_ends = { 0 };
	array_each(index, thread->calls) {
		const struct timeline_call *call = &writer->input->timeline->calls.items[*index];
		int64_t end_ns = call_end_ns(call);
		while (open_ends.count && array_last(&open_ends) <= call->start_ns)
			write_end(writer, array_pop(&open_ends), track);

		if (call->duration_ns == NO_DURATION) {
			write_call(writer, *index, track);
		} else if (!open_ends.count ||
			   (end_ns <= array_last(&open_ends) && open_ends.count < NESTING_LIMIT)) {
			write_call(writer, *index, track);
			array_push(&open_ends, end_ns);
		} else {
			uint64_t own =
				write_track(writer, call->start_ns,
					    MESSAGE(Track, track, .name = "more calls",
						    .has_parent_id = true, .parent_id = track));
			write_call(writer, *index, own);
			write_end(writer, end_ns, own);
		}
	}
	while (open_ends.count)
		write_end(writer, array_pop(&open_ends), track);
}

static void write_thread(struct writer *writer, const struct thread_track *thread)
{
	int32_t pid = writer->pids.items[thread->process];
	array_push(&writer->tids, thread->is_main ? pid : unique_id(writer, thread->tid));
	Perfetto__Thread *descriptor =
		MESSAGE(Thread, thread, .pid = pid, .tid = array_last(&writer->tids),
			.name = (char *)thread->name);
	uint64_t track =
		write_track(writer, thread->start_ns, MESSAGE(Track, track, .thread = descriptor));
	// The process's own slice stands for its main thread.
	if (!thread->is_main)
		write_event(writer, thread->start_ns,
			    EVENT(BEGIN, track, .category = "thread", .name = descriptor->name),
			    NULL);
	write_calls(writer, thread, track);
	if (!thread->is_main)
		write_end(writer, thread->end_ns, track);
}

static void write_samples(struct writer *writer)
{
	const struct stack_table *table = writer->stream->table;
	const struct profile *profile = writer->input->profile;
	MAP(PAIR(uint64_t, uint64_t)) counts = { 0 }; // by CPU
	array_each(sample, writer->input->timeline->samples) {
		uint32_t track = writer->tracks->by_thread.items[sample->thread];
		uint32_t stack = table->entry_stacks.items[sample->entry];
		uint32_t object = table->frames.items[table->stacks.items[stack].frame].object;
		uint64_t count = map_get(&counts, (uint64_t)sample->cpu) + sample->weight;
		map_set(&counts, (uint64_t)sample->cpu, count);

		Perfetto__Sample *message =
			MESSAGE(Sample, sample, .cpu = sample->cpu, .count = count);
		message->pid =
			(uint32_t)writer->pids.items[writer->tracks->threads.items[track].process];
		message->tid = (uint32_t)writer->tids.items[track];
		message->stack_id = perfetto_stream_stack(writer->stream, stack);
		message->mode = profile->objects.items[object].kind == CODE_KERNEL
					? PERFETTO__SAMPLE__MODE__KERNEL
					: PERFETTO__SAMPLE__MODE__USER;
		perfetto_stream_write(writer->stream, sample->time_ns,
				      MESSAGE(Packet, packet, .sample = message));
	}
	map_free(&counts);
}

// A trace has no title, so these are events on a track of their own.
static void write_notes(struct writer *writer)
{
	OWNED(free) char *warning = verdict_warning(writer->input->reader);
	OWNED(free) char *narrowing = selection_describe(writer->input->selection);
	const struct trigger_mark *trigger = &writer->input->timeline->trigger;
	if (!warning && !narrowing && !trigger->kind)
		return;
	int64_t time_ns = writer->input->selection->from_ns;
	uint64_t track = write_track(writer, time_ns, MESSAGE(Track, track, .name = "emberline"));
	if (warning)
		write_event(writer, time_ns, EVENT(INSTANT, track, .name = warning), NULL);
	if (narrowing) {
		OWNED(free) char *printable = text_printable(narrowing);
		OWNED(free) char *note = string_format("only %s", printable);
		write_event(writer, time_ns, EVENT(INSTANT, track, .name = note), NULL);
	}
	if (trigger->kind) {
		OWNED(free) char *printable = text_printable(trigger->description);
		OWNED(free) char *note = string_format("triggered by %s", printable);
		write_event(writer, trigger->time_ns,
			    EVENT(INSTANT, track, .category = "trigger", .name = note), NULL);
	}
}

struct ember_error *export_perfetto(const struct export_input *input, FILE *out)
{
	CLEANUP(tracks_deinit) struct tracks tracks = tracks_build(input);
	CLEANUP(stack_table_deinit)
	struct stack_table table = stack_table_build(input->profile, input->timeline);
	CLEANUP(perfetto_stream_deinit)
	struct perfetto_stream stream =
		perfetto_stream_begin(input->profile, &table, input->selection->from_ns, out);
	struct writer writer = { .input = input, .tracks = &tracks, .stream = &stream };
	array_each(process, tracks.processes)
		write_process(&writer, process);
	array_each(thread, tracks.threads)
		write_thread(&writer, thread);
	write_samples(&writer);
	write_notes(&writer);
	array_free(&writer.pids);
	array_free(&writer.tids);
	map_free(&writer.text_ids);
	return NULL;
}
