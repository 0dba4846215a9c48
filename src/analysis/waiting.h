// Loads the off-CPU side of a selection, for a report that shows it beside the samples: the waits
// as a profile, a timeline and a call tree, and where the critical path was blocked.
#pragma once

#include "analysis/blockers.h"
#include "base/array.h"

// All zero if the recording was made without --off-cpu.
struct waiting {
	struct profile *profile;
	struct timeline *timeline;
	struct call_tree *tree;
	struct blockers blockers;
};

// The selection must have been applied.
struct ember_error *waiting_load(struct reader *reader, const struct selection *selection,
				 struct path_step_array steps, struct waiting *ret);
void waiting_deinit(struct waiting *waiting);
