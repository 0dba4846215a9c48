// Weaves the frames that runtimes have found into a sample's native ones.
#pragma once

#include "model/events.h"

// Frames that go in at one native frame.
struct insertion {
	uint32_t depth; // of that frame; past the last for frames whose place was not found
	enum {
		INSERT_AS_CALLEES,
		INSERT_IN_ITS_PLACE,
		INSERT_AS_CALLERS,
	} where;
	uint32_t first, count; // in `frames`
};

// A zeroed one is empty.
struct managed_frames {
	struct u64_array frames, woven;
	ARRAY(struct insertion) insertions;
	struct u32_array
		loops; // the depths of generated code that stands for an interpreter's loop
	bool is_cut; // the outer ones are missing, so no native frame above the last is shown
};

// Inserts the frames that have been added since the last call.
void managed_frames_insert(struct managed_frames *managed, uint32_t depth, int where);

// Changes the sample's frames, which then last until the next call. Leaves `managed` empty.
void managed_frames_weave(struct managed_frames *managed, struct sample *sample);

void managed_frames_deinit(struct managed_frames *managed);
