// Opens one perf event on every CPU, and attaches the BPF sampling program to it. The program
// filters by scope. Per-task events are not used: each would start a new period, and so never
// sample a task that is shorter than one.
#pragma once

#include "capture/perf/event_spec.h"

struct sampler;

// Checks that the machine has the event, and lowers its precision until the PMU takes it.
struct ember_error *sampler_create(struct event_spec *spec, size_t cpu_count, struct sampler **ret);
void sampler_destroy(struct sampler *sampler);

// Starts, or starts afresh, to run the program on a CPU. Notices of throttling go to `ring_fd`'s
// ring.
struct ember_error *sampler_start_cpu(struct sampler *sampler, size_t cpu, int program_fd,
				      int ring_fd);

// Fails if the CPU, which must be online, has stopped counting.
struct ember_error *sampler_check_cpu(const struct sampler *sampler, size_t cpu);

// Opens an event on a CPU. Returns a descriptor, or -1 with errno set: ENODEV if the CPU is
// offline.
int sampler_open_event(const struct event_spec *spec, size_t cpu);
