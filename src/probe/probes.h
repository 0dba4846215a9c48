// All the probes of a capture. This is the way into src/probe/: the specs and conditions that a
// user typed go in, and plans for the BPF programs come out. Nothing is loaded or attached here.
//
// Each spec is parsed (spec/), its kind of site finds the functions that it matches (sites/), and
// each function becomes a probe with a plan (probe.h). bpf/plan.h has a worked example.
//
// A glob may match functions that cannot be probed, or that lack an item. That is a notice as long
// as one function suits the spec, and an error if none does.
#pragma once

#include "base/array.h"
#include "probe/probe.h"
#include "probe/sites/finder.h"
#include "probe/totals.h"

struct probes {
	ARRAY(struct probe *) all; // a probe's id is its index plus one
	struct plan_tables tables;
	ARRAY(char *) notices; // lines on what will not be as it was asked for
	size_t untold_notices;
	bool is_summed;
	struct totals_request *totals; // NULL unless calls are added up by key
	bool time_spans;
	bool take_stacks, take_branches;
	struct finder *finder;
};

// Gives NULL if the options have no probes. With `is_summed`, their calls are only counted and
// timed. The last `stop_on_count` of the options' probes are triggers, and if there are any, only
// they are filtered.
struct ember_error *probes_create(const struct ember_capture_options *options, bool is_summed,
				  struct probes **ret);
void probes_destroy(struct probes *probes);
DEFINE_OWNED(struct probes *, probes_destroy)

// Adds a notice, or past a few, counts it.
void probes_notice(struct probes *probes, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

// Whether the probe is the first at its site, which is attached for all of them.
static inline bool probe_leads_site(const struct probe *probe)
{
	return probe->plan.site == probe->id;
}

// Whether any probe at the site of the first one, `id`, needs to see returns.
bool probes_site_sees_return(const struct probes *probes, uint16_t id);
