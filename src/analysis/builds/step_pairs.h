// Matches the steps of two builds by the files that they leave behind. Those that leave none, or
// whose files have new names, are matched by their commands and then by their labels.
#pragma once

#include "analysis/builds/step_files.h"
#include "analysis/comparison.h"

struct step_pair {
	uint32_t steps[SIDE_COUNT]; // one is 0 if the other has no match
};
DEFINE_ARRAY(step_pair_array, struct step_pair);

struct step_pair_array step_pairs_find(struct step_files *const builds[SIDE_COUNT]);
