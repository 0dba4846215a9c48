// The source files that would cause the most work if they were touched.
#pragma once

#include "analysis/builds/file_flow.h"

struct costly_input {
	const char *path; // belongs to the log
	uint32_t readers; // steps that read it themselves
	int64_t rebuild_cpu_ns; // of those, and of every step that needs what they make
};
DEFINE_ARRAY(costly_input_array, struct costly_input);

// Gives at most `limit`, the costliest first. The system's own files are left out, unless they are
// below `directory`, where the command ran.
struct costly_input_array costly_inputs_find(const struct steps *steps,
					     const struct file_flow *flow,
					     const struct access_log *log, const char *directory,
					     size_t limit);
