// The agent's counters, in Prometheus's text format.
#pragma once

#include <stdio.h>

#include "agent/delivery.h"
#include "capture/counters.h"

struct agent_counts {
	struct cpu_counters capture; // over all CPUs
	uint64_t intervals, unwritten_intervals, folder_size;
	struct delivery_counts deliveries[BACKEND_COUNT];
	size_t delivery_count;
};

void metrics_write(const struct agent_counts *counts, FILE *out);
