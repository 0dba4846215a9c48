// Opens perf events.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/error.h"

#define PERF_ANY_TASK (-1)
#define PERF_OWN_TASK 0
#define PERF_ANY_CPU (-1)

// Every record of the event will end with its CLOCK_MONOTONIC time, so that events can share a
// ring. Returns a descriptor, or -1 with errno set: ENODEV for a CPU that is offline.
int perf_event_open(const struct perf_event_attr *attributes, pid_t task, int cpu);

// The error for errno. `purpose` completes "cannot …".
struct ember_error *perf_event_error(const char *purpose);
