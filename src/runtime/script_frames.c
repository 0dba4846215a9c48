#include "runtime/script_frames.h"

#include "base/memory.h"
#include "base/text_pool.h"
#include "unwind/outcome.h"

// No user address has the second bit.
#define SCRIPT_FRAME (FRAME_EXACT | FRAME_EXACT >> 1)
#define FRAME_LIMIT (1 << 20)

struct script_frames {
	struct numbered_frame {
		struct script_frame key;
	} * all; // map, whose order numbers them
	struct text_pool *texts;
};

struct script_frames *script_frames_create(void)
{
	struct script_frames *frames = NEW(struct script_frames);
	script_frames_add(frames, (struct script_frame){ "[interpreted]", "", 0 });
	return frames;
}

void script_frames_destroy(struct script_frames *frames)
{
	hmfree(frames->all);
	text_pool_destroy(frames->texts);
	free(frames);
}

uint64_t script_frames_add(struct script_frames *frames, struct script_frame frame)
{
	if (hmlen(frames->all) == FRAME_LIMIT)
		return SCRIPT_FRAME;
	frame.function = text_pool_add(&frames->texts, frame.function);
	frame.file = text_pool_add(&frames->texts, frame.file);
	hmputs(frames->all, (struct numbered_frame){ frame });
	return SCRIPT_FRAME | (uint64_t)hmgeti(frames->all, frame);
}

const struct script_frame *script_frames_find(const struct script_frames *frames, uint64_t frame)
{
	return frames && frame - SCRIPT_FRAME < hmlenu(frames->all)
		       ? &frames->all[frame - SCRIPT_FRAME].key
		       : NULL;
}
