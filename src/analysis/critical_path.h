// The critical path: the chain of processes that decided when the job ended.
//
// A recording does not say what each process waited for, so that is inferred from the process tree,
// pipes, CPU time and the times at which processes ended. docs/analysis.md has the rules.
#pragma once

#include "analysis/selection.h"
#include "base/array.h"

// A stretch of time in which one process held everything else up.
struct path_step {
	uint32_t process;
	int64_t start_ns, end_ns;
};
DEFINE_ARRAY(path_step_array, struct path_step);

// Returns steps in time order. Those of a whole command leave no gaps.
struct path_step_array critical_path_find(const struct selection *selection);
