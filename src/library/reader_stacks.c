// The stacks of a public reader.
//
// A profile has one frame for each address, with a list of the calls that were inlined there. The
// public form is flat, as a debugger shows it: each inlined call is a frame of its own.
#include <errno.h>

#include "base/memory.h"
#include "library/reader.h"

DEFINE_ARRAY(ember_frame_pointer_array, const struct ember_frame *);

struct flattened {
	const struct profile *profile;
	ARRAY(struct ember_frame) frames; // for each frame of the profile, its innermost call first
	ARRAY(size_t) starts; // where each frame of the profile begins in that one
};

static void flattened_deinit(struct flattened *flat)
{
	array_free(&flat->frames);
	array_free(&flat->starts);
}

// Takes a row of the `frames` view, for what the profile does not keep.
static bool add_frame(void *context, const struct query_row *row)
{
	static const enum ember_frame_kind kinds[] = { [CODE_USER] = EMBER_FRAME_NATIVE,
						       [CODE_KERNEL] = EMBER_FRAME_KERNEL,
						       [CODE_JIT] = EMBER_FRAME_JIT,
						       [CODE_MARK] = EMBER_FRAME_MARK };
	struct flattened *flat = context;
	size_t id = flat->starts.count;
	if (id == flat->profile->frames.count || row_number(row, 0) != (int64_t)id)
		return false;

	const struct profile_frame *frame = &flat->profile->frames.items[id];
	const struct profile_object *object = &flat->profile->objects.items[frame->object];
	array_push(&flat->starts, flat->frames.count);
	for (size_t depth = frame->lines.count; depth-- > 0;) {
		const struct profile_line *line = &frame->lines.items[depth];
		struct ember_frame public = { .function = line->function,
					      .object = object->name,
					      .kind = kinds[object->kind],
					      .is_named = depth || row_number(row, 1),
					      .is_return = row_number(row, 2),
					      .file_offset = frame->file_offset,
					      .path = object->path,
					      .build_id =
						      *object->build_id ? object->build_id : NULL,
					      .source_file = *line->file ? line->file : NULL,
					      .line = line->number,
					      .is_inlined = depth };
		array_push(&flat->frames, public);
	}
	return true;
}

// Adds the next frame if it is one of those that the wakers metric makes, which have no row.
static bool add_waker_frame(struct flattened *flat)
{
	const struct profile *profile = flat->profile;
	const struct profile_frame *frame = &profile->frames.items[flat->starts.count];
	const struct profile_line *line = frame->lines.items;
	struct ember_frame public = { .object = "", .kind = EMBER_FRAME_MARK };
	if (frame->split_from) {
		size_t depth = profile->frames.items[frame->split_from].lines.count - 1;
		public = flat->frames.items[flat->starts.items[frame->split_from] + depth];
	} else if (profile->objects.items[frame->object].kind != CODE_MARK) {
		return false;
	}
	public.function = line->function;
	public.source_file = *line->file ? line->file : NULL;
	public.line = line->number;
	public.is_inlined = frame->is_inlined;
	public.is_named |= frame->is_inlined;
	array_push(&flat->starts, flat->frames.count);
	array_push(&flat->frames, public);
	return true;
}

static struct ember_error *flatten(struct reader *recording, struct flattened *flat)
{
	array_push(&flat->starts, 0); // ids count from 1
	TRY(reader_each(recording, "SELECT id, is_named, is_return FROM frames ORDER BY id",
			add_frame, flat));
	while (flat->starts.count < flat->profile->frames.count && add_waker_frame(flat))
		;
	if (flat->starts.count < flat->profile->frames.count)
		return error_new(EBADMSG,
				 "the recording is damaged: some of its frames are missing");
	return NULL;
}

// Fills an array, the leaf first.
static void list_frames(const struct flattened *flat, uint32_t stack,
			struct ember_frame_pointer_array *frames)
{
	const struct profile *profile = flat->profile;
	array_clear(frames);
	for (; stack; stack = profile->stacks.items[stack].parent) {
		uint32_t id = profile->stacks.items[stack].frame;
		for (size_t i = 0; i < profile->frames.items[id].lines.count; i++)
			array_push(frames, &flat->frames.items[flat->starts.items[id] + i]);
	}
}

struct ember_error *ember_reader_each_stack(struct ember_reader *reader,
					    ember_stack_callback *visit, void *context)
{
	OWNED(profile_destroy) struct profile *profile = NULL;
	TRY(selection_load_profile(&reader->selection, reader->recording, &profile));
	CLEANUP(flattened_deinit) struct flattened flat = { .profile = profile };
	TRY(flatten(reader->recording, &flat));

	const struct metric *metric = &profile->metric;
	OWNED_ARRAY struct ember_frame_pointer_array frames = { 0 };
	map_each(entry, profile->entries) {
		list_frames(&flat, entry->key.stack, &frames);
		struct ember_stack stack = { frames.items, frames.count,
					     profile->outcomes.items[entry->key.outcome].name };
		struct ember_stack_total total = {
			.program = profile->strings.items[entry->key.program],
			.stack = &stack,
			.count = entry->samples,
			.weight = entry->weight,
			.event = metric->call_weight ? metric->quantity : metric->source.name,
			.unit = metric->call_weight ? metric->unit : metric->source.unit
		};
		// A profile weighs waits in microseconds.
		if (metric_is_of_waits(metric))
			total.weight = (uint64_t)microseconds_ns(entry->weight);
		if (!visit(context, &total))
			break;
	}
	return NULL;
}
