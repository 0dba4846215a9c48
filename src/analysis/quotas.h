// How many cores the CPU quotas of their cgroups left to the selected processes.
#pragma once

#include "analysis/process_tree.h"

// The machine's CPUs, or as much as the quotas allow if that is less, which may be a fraction.
double cores_available(const struct process_tree *tree);

// Rounds up.
static inline int64_t whole_cores(double cores)
{
	return (int64_t)cores + ((double)(int64_t)cores < cores);
}
