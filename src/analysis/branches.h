// The branches that were taken most often, by the processor's branch records.
#pragma once

#include "analysis/profile.h"
#include "base/array.h"

struct hot_branch {
	struct branch_key {
		uint32_t from, to; // frames
	} key;
	uint64_t count, mispredicted;
};
DEFINE_ARRAY(hot_branch_array, struct hot_branch);

// Gives the branches, the hottest first, and the sum of all counts. `filter` may be NULL.
struct ember_error *hot_branches_find(struct reader *reader, const struct profile *profile,
				      const struct sample_filter *filter,
				      struct hot_branch_array *ret, uint64_t *ret_total);
