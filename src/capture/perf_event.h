// Opens one perf event on each CPU. Events that follow tasks would start a new period for each, and
// so never sample one that is shorter than a period.
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

// Gives an array of `cpu_count` descriptors, in which an offline CPU has -1. `purpose` completes
// "cannot …" in an error.
struct ember_error *perf_events_open(struct perf_event_attr *attributes, size_t cpu_count,
				     const char *purpose, int **ret);
void perf_events_close(int **events);

// Starts to run the BPF program `program_fd` `frequency` times a second on each CPU.
struct ember_error *perf_events_sample(int program_fd, uint64_t frequency, size_t cpu_count,
				       int **ret);
