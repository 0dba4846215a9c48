// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "bpf/stack.h"
#include "runtime/hotspot/step.h"

// A function of its own, so that the verifier follows its loop only once.
__noinline uint64_t hotspot_block_segment(uint64_t segment_map, uint64_t segment)
{
	return hotspot_follow_segments(NULL, segment_map, segment);
}

DEFINE_RUNTIME_STEP(hotspot)
