// The agent's counters, in Prometheus's text format.
#pragma once

#include <stdio.h>

#include "agent/delivery.h"
#include "model/counters.h"

struct agent_counts {
	struct cpu_counters capture; // over all CPUs
	uint64_t intervals, unwritten_intervals, folder_size;
	uint64_t removed_intervals; // of this run, that went when the folder was removed
	uint64_t undelivered_intervals; // written, but dropped for a server during this run
	struct delivery_counts deliveries[BACKEND_COUNT];
	size_t delivery_count;
};

// A counter_getter for these counts: the capture's counters, and those of `intervals.*`.
uint64_t agent_counter(const void *counts, const char *name);

void metrics_write(const struct agent_counts *counts, FILE *out);
