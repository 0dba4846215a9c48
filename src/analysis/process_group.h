// Processes that have something in common, such as the command that they ran.
#pragma once

#include "analysis/process_tree.h"

struct process_group {
	uint64_t key;
	uint32_t example; // one of them
	uint64_t count, wall_ns;
};
DEFINE_ARRAY(process_group_array, struct process_group);
