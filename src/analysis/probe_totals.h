// How often each probe of a recording was called, and for how long.
#pragma once

#include "analysis/profile.h"

struct probe_total {
	char *name;
	uint64_t calls, returned;
	int64_t total_ns, longest_ns;
};

// Gives an array of the probes that were called, those that took longest first. `filter` may be
// NULL.
struct ember_error *probe_totals_find(struct reader *reader, const struct sample_filter *filter,
				      struct probe_total **ret);
void probe_totals_free(struct probe_total **totals);
