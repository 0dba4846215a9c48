// How many cores the selected processes kept busy over time, and when they left them idle.
#pragma once

#include "analysis/selection.h"

#define STRETCH_PROCESS_COUNT 2

struct idle_stretch {
	int64_t start_ns, end_ns;
	double cores; // in use, on average
	uint32_t running[STRETCH_PROCESS_COUNT]; // the processes that filled most of it; then 0
	bool is_parent; // the one named is the parent of many short ones
};

struct core_use {
	int64_t start_ns, span_ns, interval_ns;
	double *cores; // array, for each interval
	double average;
	// Without samples, each process's CPU time is spread evenly over its life.
	bool is_estimate;
	struct idle_stretch *stretches; // array, the longest first
};

// Finds at most `stretch_limit` stretches.
struct ember_error *core_use_find(struct reader *reader, const struct selection *selection,
				  size_t stretch_limit, struct core_use *ret);
void core_use_deinit(struct core_use *use);
