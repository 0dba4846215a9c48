// The dependencies between steps that their files show. A file that many steps write, such as a log
// or a lock, links none of them, and nor does one in a cache's folder.
#pragma once

#include "analysis/builds/file_history.h"

// `reader` needed what `writer` made. These are positions in the steps.
struct dependency {
	uint32_t writer, reader, path; // the last is 0 if no file shows it
	bool is_order_only; // so touching the writer's inputs would not rebuild the reader
	// If the reader began while the writer still ran, when the file was put in place; else 0.
	int64_t early_ns;
};
DEFINE_ARRAY(dependency_array, struct dependency);

// A step read a file that nothing in the recording had written.
struct input_read {
	uint32_t path, step;
};

#define CONFLICT_LIMIT 1000

struct file_flow {
	struct dependency_array dependencies; // one for each pair of steps
	struct conflict_array
		conflicts; // one for each pair; over CONFLICT_LIMIT if some are left out
	ARRAY(struct input_read) inputs; // by path, one for each pair
};

struct file_flow file_flow_find(const struct file_history *history);
void file_flow_deinit(struct file_flow *flow);
