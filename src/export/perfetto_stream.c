#include "export/perfetto_stream.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/text_pool.h"

void perfetto_stream_write(struct perfetto_stream *stream, int64_t time_ns,
			   Perfetto__Packet *packet)
{
	packet->time_ns = (uint64_t)time_ns;
	packet->sequence = 1;
	packet->flags = packet->flags ?: PERFETTO__PACKET__FLAGS__NEEDS_STATE;
	const Perfetto__Trace *trace = MESSAGE(Trace, trace, .n_packets = 1, .packets = &packet);
	size_t size = perfetto__trace__get_packed_size(trace);
	array_resize(&stream->buffer, size);
	fwrite(stream->buffer.items, 1, perfetto__trace__pack(trace, stream->buffer.items),
	       stream->out);
}

struct perfetto_stream perfetto_stream_begin(const struct profile *profile,
					     const struct stack_table *table, int64_t time_ns,
					     FILE *out)
{
	struct perfetto_stream stream = {
		.out = out,
		.profile = profile,
		.table = table,
		.start_ns = time_ns,
		.has_mapping = memory_zeroed(profile->objects.count, sizeof(bool)),
		.has_frame = memory_zeroed(table->frames.count, sizeof(bool)),
		.has_stack = memory_zeroed(table->stacks.count, sizeof(bool)),
	};
	const struct source *source = &profile->metric.source;
	OWNED(free) char *event = text_printable(profile->metric.label);
	Perfetto__Timebase *timebase =
		MESSAGE(Timebase, timebase, .name = event, .has_frequency = source->frequency > 0,
			.frequency = (uint64_t)source->frequency,
			.has_period = source->frequency <= 0, .period = (uint64_t)source->period);
	Perfetto__SampleDefaults *samples =
		MESSAGE(SampleDefaults, sample_defaults, .timebase = timebase);
	Perfetto__Defaults *defaults = MESSAGE(Defaults, defaults, .samples = samples);
	perfetto_stream_write(&stream, time_ns,
			      MESSAGE(Packet, packet,
				      .flags = PERFETTO__PACKET__FLAGS__STATE_CLEARED,
				      .defaults = *event ? defaults : NULL));
	return stream;
}

void perfetto_stream_deinit(struct perfetto_stream *stream)
{
	array_free(&stream->buffer);
	for (size_t kind = 0; kind < INTERNED_KIND_COUNT; kind++)
		text_pool_destroy(stream->texts[kind]);
	free(stream->has_mapping);
	free(stream->has_frame);
	free(stream->has_stack);
}

static void intern(struct perfetto_stream *stream, Perfetto__Interned *interned)
{
	perfetto_stream_write(stream, stream->start_ns,
			      MESSAGE(Packet, packet, .interned = interned));
}

uint64_t perfetto_stream_text(struct perfetto_stream *stream, enum interned_kind kind,
			      const char *bytes)
{
	size_t known = text_pool_count(stream->texts[kind]);
	uint64_t id = text_pool_number(&stream->texts[kind], bytes) + 1;
	if (id <= known)
		return id;

	OWNED(free) char *text = text_printable(bytes);
	Perfetto__Interned interned = PERFETTO__INTERNED__INIT;
	Perfetto__Text **fields[] = {
		[INTERNED_FUNCTION_NAME] = &interned.function_name,
		[INTERNED_PATH_PART] = &interned.path_part,
		[INTERNED_SOURCE_PATH] = &interned.source_path,
		[INTERNED_ANNOTATION] = &interned.annotation_text,
	};
	*fields[kind] = MESSAGE(Text, text, .id = id, .bytes = { strlen(text), (uint8_t *)text });
	intern(stream, &interned);
	return id;
}

// Returns whether there was one.
static bool intern_build_id(struct perfetto_stream *stream, uint64_t id, const char *hex)
{
	OWNED_ARRAY ARRAY(uint8_t) bytes = { 0 };
	for (; isxdigit((uint8_t)hex[0]) && isxdigit((uint8_t)hex[1]); hex += 2)
		array_push(&bytes, (uint8_t)strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16));
	Perfetto__Text *text = MESSAGE(Text, text, .id = id, .bytes = { bytes.count, bytes.items });
	if (bytes.count)
		intern(stream, MESSAGE(Interned, interned, .build_id = text));
	return bytes.count;
}

// Every frame needs a mapping, so those that are only names share one without a path.
static uint64_t mapping_id(struct perfetto_stream *stream, uint32_t index)
{
	uint64_t id = (uint64_t)index + 1;
	if (stream->has_mapping[index])
		return id;
	stream->has_mapping[index] = true;

	const struct profile_object *object = &stream->profile->objects.items[index];
	OWNED(free) char *path = string_copy(*object->path ? object->path : object->name);
	OWNED_ARRAY ARRAY(uint64_t) parts = { 0 };
	for (char *rest = path, *part; (part = strsep(&rest, "/"));)
		if (*part)
			array_push(&parts, perfetto_stream_text(stream, INTERNED_PATH_PART, part));
	bool has_build_id = intern_build_id(stream, id, object->build_id);
	Perfetto__Mapping *mapping =
		MESSAGE(Mapping, mapping, .id = id, .has_build_id = has_build_id, .build_id = id,
			.n_path_part_ids = parts.count, .path_part_ids = parts.items);
	intern(stream, MESSAGE(Interned, interned, .mapping = mapping));
	return id;
}

static uint64_t frame_id(struct perfetto_stream *stream, uint32_t index)
{
	if (stream->has_frame[index])
		return index;
	stream->has_frame[index] = true;

	const struct table_frame *frame = &stream->table->frames.items[index];
	OWNED(free) char *name = table_frame_name(frame);
	if (frame->kind == LABEL_INLINED)
		string_append(&name, " [inlined]");
	Perfetto__Frame *message = MESSAGE(Frame, frame, .id = index, .offset = frame->file_offset);
	message->function_name_id = perfetto_stream_text(stream, INTERNED_FUNCTION_NAME, name);
	message->mapping_id = mapping_id(stream, frame->object);
	if (*frame->line.file) {
		message->has_source_path_id = message->has_line = true;
		message->source_path_id =
			perfetto_stream_text(stream, INTERNED_SOURCE_PATH, frame->line.file);
		message->line = (uint32_t)frame->line.number;
	}
	intern(stream, MESSAGE(Interned, interned, .frame = message));
	return index;
}

uint64_t perfetto_stream_stack(struct perfetto_stream *stream, uint32_t stack)
{
	if (!stack || stream->has_stack[stack])
		return stack;
	stream->has_stack[stack] = true;

	const struct profile_stack *stacks = stream->table->stacks.items;
	OWNED_ARRAY ARRAY(uint64_t) frames = { 0 };
	for (uint32_t each = stack; each; each = stacks[each].parent)
		array_push(&frames, frame_id(stream, stacks[each].frame));
	size_t count = frames.count;
	for (size_t i = 0; i < count / 2; i++)
		SWAP(frames.items[i], frames.items[count - 1 - i]);
	Perfetto__Stack *message =
		MESSAGE(Stack, stack, .id = stack, .n_frame_ids = count, .frame_ids = frames.items);
	intern(stream, MESSAGE(Interned, interned, .stack = message));
	return stack;
}
