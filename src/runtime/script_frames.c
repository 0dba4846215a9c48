#include "runtime/script_frames.h"

#include "base/memory.h"
#include "base/text_pool.h"
#include "unwind/outcome.h"

// Marks an interpreted frame with the top two bits. No user address has bit 62 set.
#define SCRIPT_FRAME (FRAME_EXACT | FRAME_EXACT >> 1)

struct numbered_frame {
	struct script_frame key;
};

struct generation {
	uint64_t first; // the frame, as a stack holds it, of the first in the map
	MAP(struct numbered_frame) all; // whose order numbers them
	struct text_pool *texts;
};

struct script_frames {
	struct generation newer, older;
};

struct script_frames *script_frames_create(void)
{
	struct script_frames *frames = NEW(struct script_frames);
	frames->newer.first = frames->older.first = SCRIPT_FRAME;
	return frames;
}

static void generation_deinit(struct generation *generation)
{
	map_free(&generation->all);
	text_pool_destroy(generation->texts);
}

void script_frames_destroy(struct script_frames *frames)
{
	generation_deinit(&frames->newer);
	generation_deinit(&frames->older);
	free(frames);
}

uint64_t script_frames_add(struct script_frames *frames, struct script_frame frame)
{
	struct generation *newer = &frames->newer;
	if (newer->all.count == SCRIPT_GENERATION_SIZE) {
		generation_deinit(&frames->older);
		frames->older = *newer;
		*newer = (struct generation){ .first = newer->first + SCRIPT_GENERATION_SIZE };
	}
	frame.function = text_pool_add(&newer->texts, frame.function);
	frame.file = text_pool_add(&newer->texts, frame.file);
	return newer->first + map_intern(&newer->all, frame);
}

bool script_frames_is_recent(const struct script_frames *frames, uint64_t frame)
{
	return frame - frames->newer.first < frames->newer.all.count;
}

static bool has_expired(const struct script_frames *frames, uint64_t frame)
{
	return frames && frame - SCRIPT_FRAME < frames->older.first - SCRIPT_FRAME;
}

bool script_frames_any_expired(const struct script_frames *frames, const uint64_t *stack,
			       uint32_t depth)
{
	for (uint32_t i = 0; i < depth; i++)
		if (has_expired(frames, stack[i]))
			return true;
	return false;
}

const struct script_frame *script_frames_find(const struct script_frames *frames, uint64_t frame)
{
	static const struct script_frame expired = { "[interpreted]", "", 0 };
	if (!frames || frame < SCRIPT_FRAME)
		return NULL;
	if (has_expired(frames, frame))
		return &expired;
	const struct generation *generation =
		frame >= frames->newer.first ? &frames->newer : &frames->older;
	return frame - generation->first < generation->all.count
		       ? &generation->all.items[frame - generation->first].key
		       : NULL;
}
