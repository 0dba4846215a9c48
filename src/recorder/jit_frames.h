// Stores the frames of generated code. One address may hold several functions in turn, so a frame
// is known by its address and its name together.
//
// A runtime may write a name long after the code has run: Java does so only as it exits. So frames
// are named as they come, and again once their process has gone.
#pragma once

#include "object/object.h"
#include "recorder/frame_rows.h"

struct jit_frames;

struct jit_frames *jit_frames_create(struct frame_rows *rows);
void jit_frames_destroy(struct jit_frames *frames);

// Returns the frame's id.
uint32_t jit_frames_add(struct jit_frames *frames, struct object *object, uint64_t frame,
			int64_t time_ns);

// Settles the names of the processes that have gone, or of all.
void jit_frames_flush(struct jit_frames *frames, bool is_last);
