// Reads the processor's branch records, as the kernel passes them on.
#pragma once

#include "base/array.h"
#include "model/events.h"

// Returns how many there are, the latest first.
uint32_t branches_decode(const void *entries, size_t size, struct branch ret[BRANCH_LIMIT]);

// What tells the branches that led to a probe from those that the probe itself took.
struct branch_filter {
	bool is_in_user_code;
	uint64_t function; // the address of a probed kernel function, or 0
	struct u64_array programs; // where the code of each of our BPF programs begins
};

// Keeps the former, and returns how many those are.
uint32_t branches_drop_own(struct branch *branches, uint32_t count,
			   const struct branch_filter *filter);
