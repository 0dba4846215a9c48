// The lines of interpreted code that a capture has seen. A stack holds them by number, among its
// addresses.
#pragma once

#include <stdint.h>

struct script_frame {
	const char *function, *file; // last as long as the capture
	int64_t line; // or 0
};

struct script_frames;

struct script_frames *script_frames_create(void);
void script_frames_destroy(struct script_frames *frames);

// Returns the frame as a stack holds it. Past a million different ones, all are "[interpreted]".
uint64_t script_frames_add(struct script_frames *frames, struct script_frame frame);

// Returns NULL for a native frame. `frames` may be NULL. The result is valid until the next
// addition.
const struct script_frame *script_frames_find(const struct script_frames *frames, uint64_t frame);
