#include "library/live_frames.h"

#include "base/memory.h"
#include "base/text_pool.h"
#include "model/frame_place.h"
#include "model/namer.h"

// Names are kept from one stack to the next, up to this many.
#define NAME_LIMIT 65536

struct live_frames {
	struct kernel_symbols *kernel;
	struct namer *namer;
	struct text_pool *names; // copies of the texts that the next lookup could free
	ARRAY(struct ember_frame) frames; // those of the stack, then two for each branch
	ARRAY(const struct ember_frame *) frame_pointers;
	ARRAY(struct ember_branch) branches;
	ARRAY(const struct ember_branch *) branch_pointers;
};

struct live_frames *live_frames_create(struct kernel_symbols *kernel)
{
	struct live_frames *frames = NEW(struct live_frames);
	frames->kernel = kernel;
	frames->namer = namer_create(kernel);
	return frames;
}

void live_frames_destroy(struct live_frames *frames)
{
	if (!frames)
		return;
	namer_destroy(frames->namer);
	text_pool_destroy(frames->names);
	array_free(&frames->frames);
	array_free(&frames->frame_pointers);
	array_free(&frames->branches);
	array_free(&frames->branch_pointers);
	free(frames);
}

static const char *keep(struct live_frames *frames, const char *text)
{
	return text ? text_pool_add(&frames->names, text) : NULL;
}

static void add_kernel_frame(struct live_frames *frames, uint64_t address, bool is_return)
{
	struct kernel_location location = kernel_symbols_find(frames->kernel, address - is_return);
	// Most frames are in the same part as the one before, which saves looking up two texts.
	const struct ember_frame *last = frames->frames.count ? &array_last(&frames->frames) : NULL;
	bool is_same_part =
		last && last->kind == EMBER_FRAME_KERNEL && strcmp(last->path, location.part) == 0;
	const char *part = is_same_part ? last->path : keep(frames, location.part);
	struct ember_frame frame = { .function = keep(frames, location.function) ?: part,
				     .object = part,
				     .kind = EMBER_FRAME_KERNEL,
				     .is_named = location.function,
				     .is_return = is_return,
				     .address = address,
				     .file_offset = location.offset + is_return,
				     .path = part,
				     .build_id = is_same_part ? last->build_id
							      : keep(frames, location.build_id) };
	array_push(&frames->frames, frame);
}

// `word` is the frame as a stack holds it: an address, or the number of an interpreted line.
static void add_user_frame(struct live_frames *frames, const struct sample *sample, uint64_t word)
{
	struct function_name name = namer_user_function(frames->namer, sample, word);
	struct ember_frame frame = { .function = keep(frames, name.function),
				     .object = name.object,
				     .kind = name.is_jit ? EMBER_FRAME_JIT : EMBER_FRAME_NATIVE,
				     .is_named = name.is_named };
	struct frame_place place = frame_locate(&(struct frame_locator){ .sample = sample }, word);
	if (place.script) {
		frame.path = frame.source_file = place.script->file;
		frame.line = place.script->line;
	} else {
		frame.address = word & ~FRAME_EXACT;
		frame.is_return = !(word & FRAME_EXACT);
	}
	if (place.object) {
		frame.file_offset = place.frame & ~FRAME_EXACT;
		frame.path = place.object->path;
		frame.build_id = place.object->build_id;
	}
	array_push(&frames->frames, frame);
}

static void add_stack(struct live_frames *frames, const struct sample *sample, bool is_of_probe)
{
	const uint64_t *kernel = sample->kernel_frames;
	uint32_t picked[KERNEL_MAX_DEPTH], depth = sample->kernel_depth;
	if (is_of_probe)
		depth = kernel_symbols_pick_frames(frames->kernel, kernel, depth, picked);
	for (uint32_t i = 0; i < depth; i++) {
		uint32_t index = is_of_probe ? picked[i] : i;
		add_kernel_frame(frames, kernel[index], index > 0);
	}
	for (uint32_t i = 0; i < sample->user_depth; i++)
		add_user_frame(frames, sample, sample->user_frames[i]);
}

static void add_branch_end(struct live_frames *frames, const struct sample *sample,
			   uint64_t address)
{
	if ((int64_t)address < 0)
		add_kernel_frame(frames, address, false);
	else
		add_user_frame(frames, sample, address | FRAME_EXACT);
}

struct named_sample live_frames_name(struct live_frames *frames, const struct sample *sample,
				     bool is_of_probe)
{
	if (text_pool_count(frames->names) > NAME_LIMIT)
		text_pool_destroy(TAKE(frames->names));
	array_clear(&frames->frames);
	array_clear(&frames->frame_pointers);
	array_clear(&frames->branches);
	array_clear(&frames->branch_pointers);

	add_stack(frames, sample, is_of_probe);
	size_t depth = frames->frames.count;
	for (uint32_t i = 0; i < sample->branch_count; i++) {
		add_branch_end(frames, sample, sample->branches[i].from);
		add_branch_end(frames, sample, sample->branches[i].to);
	}

	// An array moves as it grows, so pointers into it are taken only once it is complete.
	for (size_t i = 0; i < depth; i++)
		array_push(&frames->frame_pointers, &frames->frames.items[i]);
	for (size_t i = 0; i < sample->branch_count; i++) {
		const struct ember_frame *ends = &frames->frames.items[depth + 2 * i];
		struct ember_branch branch = { &ends[0], &ends[1], sample->branches[i].cycles,
					       sample->branches[i].mispredicted };
		array_push(&frames->branches, branch);
	}
	array_each(branch, frames->branches)
		array_push(&frames->branch_pointers, branch);
	return (struct named_sample){ { frames->frame_pointers.items, depth,
					walk_outcome_name(sample->outcome) },
				      frames->branch_pointers.items,
				      sample->branch_count };
}
