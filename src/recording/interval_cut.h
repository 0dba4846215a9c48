// Cuts an interval to part of its time, as if the agent had begun and ended it there.
//
// Samples, waits and events have times, so they are cut exactly. A task's costs are known only for
// the whole interval. One that lives across a cut keeps a share of them, going by its samples and
// its life. Counters stay whole, since a loss has no time.
#pragma once

#include "recording/interval.h"

// The times count from the interval's start, and must have 0 <= from_ns < to_ns <= its duration.
void interval_cut(struct interval *interval, int64_t from_ns, int64_t to_ns);
