// Turns the kernel's totals by key into the public `struct ember_total`.
//
// The kernel's entries have only digests for keys, and an example call says what each stands for:
// see bpf/totals.h. Here the example is put into words, and all entries with the same words add to
// one row. The few calls that the kernel could not count, such as those that never returned, come
// whole, and add to the same rows.
#pragma once

#include "model/counters.h"
#include "model/events.h"
#include "probe/probes.h"

struct live_totals;
struct skeleton;

struct live_totals *live_totals_create(struct skeleton *skeleton, const struct probes *probes,
				       bool as_text);
void live_totals_destroy(struct live_totals *totals);

// `named` is the same call in public form.
void live_totals_take_call(struct live_totals *totals, const struct call *call,
			   const struct ember_call *named);

// Call this once the probes are detached and every call has been delivered.
void live_totals_finish(struct live_totals *totals);

// Reads the kernel's table, and visits each row that has calls, the largest first.
void live_totals_each(struct live_totals *totals, ember_total_callback *visit, void *context);

// Takes what was last visited off the rows. If the kernel's table is filling up, this also makes
// room in it.
void live_totals_restart(struct live_totals *totals);

// Adds the calls that were counted, and those that were lost here, to counters that were just read.
void live_totals_count(struct live_totals *totals, struct cpu_counters *counters);
