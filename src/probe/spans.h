// The probes of --between. A span runs from a hit of one spec to the same thread's next hit of
// another.
//
// It is reported as a call of the probe that began it, with that probe's values and stack, and the
// second hit stands for its return. So filters, totals and output treat spans as they do calls.
#pragma once

#include "probe/probe.h"

// In place of probe_finish(). Fails if something needs the function's own return.
struct ember_error *span_finish_probe(struct probe *probe, enum span_part part,
				      uint64_t least_duration_ns);

// Names each start "START..END". The first `end_count` of the probes are the ends, which `end_spec`
// matched. Fails if the kernel could not pair them.
struct ember_error *spans_join(struct probe *const *probes, size_t end_count, size_t count,
			       const char *end_spec);
