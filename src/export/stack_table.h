// The stacks of a timeline, in the form that the Firefox and Perfetto exports need. Each inlined
// call gets a frame of its own. A sample's stack begins with a frame for its program, and then with
// a mark if it is incomplete, as in a flame graph.
#pragma once

#include "analysis/call_tree.h"
#include "analysis/timeline.h"
#include "base/array.h"

struct table_frame {
	enum label_kind kind;
	struct profile_line line; // its strings are the profile's; see label_text() for the name
	uint32_t object; // in the profile; 0 for a frame that is only a name
	uint32_t inline_depth; // also how far back the frame of the real function is
	uint64_t file_offset;
};

// Item 0 of the frames and of the stacks stands for "none".
struct stack_table {
	ARRAY(struct table_frame) frames;
	ARRAY(struct profile_stack) stacks;
	ARRAY(uint32_t) entry_stacks; // by the profile's entries
	ARRAY(uint32_t) call_stacks; // by the timeline's calls
};

struct stack_table stack_table_build(const struct profile *profile,
				     const struct timeline *timeline);
void stack_table_deinit(struct stack_table *table);

// Printable text, which the caller frees.
char *table_frame_name(const struct table_frame *frame);
