// The ways in which the walk of a stack can end. Shared with the BPF programs.
#pragma once

#include <stdbool.h>

// X(constant, name, what a user can do about it). The name is stored in recordings. Only older ones
// have WALK_LOST_MAPPINGS, which keeps its place so that the others keep their numbers.
#define WALK_OUTCOMES(X)                                                                       \
	X(WALK_COMPLETE, "complete", "")                                                       \
	X(WALK_KERNEL_ONLY, "kernel_only", "")                                                 \
	X(WALK_DEPTH_LIMIT, "depth_limit",                                                     \
	  "the stack has over 1,024 native or 768 interpreted frames")                         \
	X(WALK_NO_MAPPING, "no_mapping", "an address lies outside the process's code")         \
	X(WALK_LOST_MAPPINGS, "lost_mappings",                                                 \
	  "emberline fell behind, and lost what was mapped where")                             \
	X(WALK_NO_TABLE, "no_table", "a file could not be read; see the objects view")         \
	X(WALK_NO_ROW, "no_row",                                                               \
	  "code without unwind rules, such as C built without -funwind-tables")                \
	X(WALK_UNSUPPORTED_RULE, "unsupported_rule", "an unwind rule cannot be followed")      \
	X(WALK_UNREADABLE_STACK, "unreadable_stack", "a page of the stack was not resident")   \
	X(WALK_BAD_FRAME, "bad_frame", "a frame was zero or did not advance")                  \
	X(WALK_SHORT_COPY, "short_copy", "over 1 MiB of stack, before its tables were loaded") \
	X(WALK_JIT_CODE, "jit_code",                                                           \
	  "generated code keeps no frame pointer, or was between two frames")                  \
	X(WALK_VDSO, "vdso", "the vDSO could not be unwound")                                  \
	X(WALK_RING_FULL, "ring_full", "no room for a copy of the stack; raise --ring-size")   \
	X(WALK_32_BIT, "32_bit", "32-bit processes are not unwound")

enum walk_outcome {
#define X(constant, name, advice) constant,
	WALK_OUTCOMES(X)
#undef X
	// The number of outcomes. The values after it describe a walk that has not ended.
	WALK_OUTCOME_COUNT,
	WALK_CONTINUES,
	WALK_HANDED_OVER, // the kernel lacks a table, so user space goes on
	WALK_ASKS_RUNTIME, // within BPF: the frame is in generated code
};

static inline const char *walk_outcome_name(enum walk_outcome outcome)
{
	static const char *const names[] = {
#define X(constant, name, advice) [constant] = (name),
		WALK_OUTCOMES(X)
#undef X
	};
	return names[outcome];
}

static inline bool walk_lacked_room(enum walk_outcome outcome)
{
	return outcome == WALK_RING_FULL || outcome == WALK_LOST_MAPPINGS;
}

static inline bool walk_lacked_table(enum walk_outcome outcome)
{
	return outcome == WALK_NO_TABLE || outcome == WALK_SHORT_COPY;
}

#define WALK_MAX_DEPTH 1024

// A user frame is a return address, unless this bit says that it is the address of the next
// instruction to run: the leaf, and either side of a signal frame.
#define FRAME_EXACT (1ULL << 63)
