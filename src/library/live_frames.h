// Turns the addresses of a capture's stacks and branches into the public `struct ember_frame`.
//
// The frames of one sample or call are built in memory that is reused for the next, so they last
// only as long as the callback that gets them.
#pragma once

#include "model/events.h"
#include "symbols/kernel.h"

struct live_frames;

// `kernel` may be NULL if no address will be the kernel's. It must outlive the result.
struct live_frames *live_frames_create(struct kernel_symbols *kernel);
void live_frames_destroy(struct live_frames *frames);

struct named_sample {
	struct ember_stack stack;
	const struct ember_branch *const *branches;
	size_t branch_count;
};

// The result is valid until the next call. A stack that was taken by a probe or a tracepoint begins
// with the frames of the BPF program itself; `is_of_probe` leaves those out.
struct named_sample live_frames_name(struct live_frames *frames, const struct sample *sample,
				     bool is_of_probe);
