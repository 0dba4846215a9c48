// The lines of interpreted code that a capture has seen. A stack holds them by number, among its
// addresses.
//
// An agent meets new lines for as long as it runs, so only two generations of them are kept. A line
// that is still in use is added again, under a new number. Only a stack that is held for very long,
// by a wait or a call that has not ended, can find that its numbers have expired.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SCRIPT_GENERATION_SIZE (1 << 17)

struct script_frame {
	const char *function, *file;
	int64_t line; // or 0
};

struct script_frames;

struct script_frames *script_frames_create(void);
void script_frames_destroy(struct script_frames *frames);

// Returns the frame as a stack holds it.
uint64_t script_frames_add(struct script_frames *frames, struct script_frame frame);

// Whether a frame is in the newer generation, and so may be put in another stack.
bool script_frames_is_recent(const struct script_frames *frames, uint64_t frame);

// `frames` may be NULL for these two. The second returns NULL for a native frame, and
// "[interpreted]" for one that has expired. Its result is valid until the next addition.
bool script_frames_any_expired(const struct script_frames *frames, const uint64_t *stack,
			       uint32_t depth);
const struct script_frame *script_frames_find(const struct script_frames *frames, uint64_t frame);
