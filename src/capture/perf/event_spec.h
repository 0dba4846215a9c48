// What to sample, spelt as perf spells it: cycles, page-faults:u, r01c2:kpp, or with a rate of its
// own, page-faults/period=100/u. Text goes in, and the attributes for perf_event_open() come out.
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "bpf/records.h"
#include "model/source.h"

#define DEFAULT_EVENT CLOCK_SOURCE_NAME
#define DEFAULT_FREQUENCY 999
#define MAX_PRECISION 3

struct event_spec {
	char name[24]; // without its modifiers
	struct perf_event_attr attributes;
	bool has_default_rate;
	bool comes_in_bursts; // so a frequency suits it badly
};

struct event_list {
	struct event_spec each[EVENT_LIMIT];
	size_t count;
};

// Takes the event, rate and branch options. The event may be several, with commas between them.
struct ember_error *event_list_parse(const struct ember_capture_options *options,
				     struct event_list *ret);

// The same, where the options name just one.
struct ember_error *event_spec_parse(const struct ember_capture_options *options,
				     struct event_spec *ret);

// With its modifiers. The caller frees the text.
char *event_spec_describe(const struct event_spec *spec);

struct source event_spec_source(const struct event_spec *spec, uint32_t id);

bool event_spec_is_clock(const struct event_spec *spec);

// The attributes for one CPU. A hybrid processor has a PMU for each kind of core, which are listed
// under `devices`, normally /sys/bus/event_source/devices.
struct perf_event_attr event_spec_for_cpu(const struct event_spec *spec, const char *devices,
					  size_t cpu);
