// What to sample, spelt as perf spells it: cycles, page-faults:u, r01c2:kpp.
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"

#define DEFAULT_EVENT "cpu-clock"
#define DEFAULT_FREQUENCY 999
#define MAX_PRECISION 3

struct event_spec {
	char name[24]; // without its modifiers
	struct perf_event_attr attributes;
	bool has_default_rate;
};

// Takes the event, rate and branch options.
struct ember_error *event_spec_parse(const struct ember_capture_options *options,
				     struct event_spec *ret);

// With its modifiers. The caller frees the text.
char *event_spec_describe(const struct event_spec *spec);

bool event_spec_is_clock(const struct event_spec *spec);

// The attributes for one CPU. A hybrid processor has a PMU for each kind of core, which are listed
// under `devices`, normally /sys/bus/event_source/devices.
struct perf_event_attr event_spec_for_cpu(const struct event_spec *spec, const char *devices,
					  size_t cpu);
