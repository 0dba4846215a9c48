// How often each probe of a recording was called, and for how long.
#pragma once

#include "analysis/profile.h"
#include "base/array.h"

struct probe_total {
	char *name;
	uint64_t calls, returned;
	int64_t total_ns, longest_ns;
};
DEFINE_ARRAY(probe_total_array, struct probe_total);

// Gives the probes that were called, those that took longest first. `filter` may be
// NULL.
struct ember_error *probe_totals_find(struct reader *reader, const struct sample_filter *filter,
				      struct probe_total_array *ret);
void probe_totals_free(struct probe_total_array *totals);
