// How many cores the selected processes kept busy over time, and when they left them idle.
#pragma once

#include "analysis/selection.h"
#include "base/array.h"

#define STRETCH_PROCESS_COUNT 2

struct idle_stretch {
	int64_t start_ns, end_ns;
	double cores; // in use, on average
	uint32_t running[STRETCH_PROCESS_COUNT]; // the processes that filled most of it; then 0
	bool is_parent; // the one named is the parent of many short ones
};

struct core_use {
	int64_t start_ns, span_ns, interval_ns;
	ARRAY(double) cores; // for each interval
	double average;
	double available; // the machine's CPUs, or with `is_quota`, the less that quotas allow
	bool is_quota;
	// Without samples, each process's CPU time is spread evenly over its life.
	bool is_estimate;
	ARRAY(struct idle_stretch) stretches; // the longest first
};

// Finds at most `stretch_limit` stretches.
struct ember_error *core_use_find(struct reader *reader, const struct selection *selection,
				  size_t stretch_limit, struct core_use *ret);
void core_use_deinit(struct core_use *use);

// Whether the processes left cores unused and yet spent much time waiting for one. `waited_ns` is
// without what quotas caused.
static inline bool core_use_suggests_other_work(const struct core_use *use, uint64_t waited_ns)
{
	return use->stretches.count && use->average < 0.75 * use->available &&
	       waited_ns > (uint64_t)use->span_ns / 20 &&
	       (double)waited_ns > use->average * (double)use->span_ns / 2;
}

#define OTHER_WORK_NOTE \
	"Processes often waited for a CPU, so other work may have had the idle cores."
