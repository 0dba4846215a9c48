// What a report or an export counts: one source of a recording, as `--metric` chooses it.
//
// Every source is read as rows with the same columns (`enum sample_column`), each a stack with a
// weight. What differs between kinds of source is in this structure, so the code that builds call
// trees and writes formats has no case for any of them.
#pragma once

#include "model/source.h"
#include "recording/reader.h"

struct metric {
	struct source source; // with an id of 0 and no name if the recording has no samples
	char label[32]; // for people: "page-faults", or "microseconds blocked"
	char quantity[32]; // what pprof calls the weights: "cpu", "off_cpu" or "page-faults"
	const char *unit; // of the weights: "nanoseconds", "microseconds" or "count"
	bool counts_samples; // each has the same weight, so trees count them and not their weights
	bool is_sampled; // if not, the rows are waits, whose stacks all end in the scheduler
	bool has_wakers; // each stack goes on into that of its waker (waker_stacks.h)
};

// Takes the name of a source, "cpu", or NULL for the first event.
struct ember_error *metric_choose(const struct reader *reader, const char *name,
				  struct metric *ret);

// The source that `name` means, without the need for an error. Returns NULL if there is none.
const struct source *metric_find_source(const struct reader *reader, const char *name);

// Whether `name`, which may be NULL, asks for waits, with their wakers or without.
bool metric_names_waits(const char *name);

enum sample_column {
	SAMPLE_PROGRAM,
	SAMPLE_STACK,
	SAMPLE_OUTCOME,
	SAMPLE_WEIGHT,
	SAMPLE_IN_KERNEL,
	SAMPLE_RECOVERED,
	SAMPLE_THREAD,
	SAMPLE_TIME,
	SAMPLE_CPU,
	// Only a row of waits has the rest.
	WAIT_COLUMN_END,
	WAIT_COLUMN_IS_OPEN,
	WAIT_COLUMN_REASON,
	WAIT_COLUMN_WAKER_KIND,
	WAIT_COLUMN_WAKER_THREAD,
	WAIT_COLUMN_WAKER_PROGRAM,
	WAIT_COLUMN_WAKER_STACK,
	WAIT_COLUMN_WAKER_OUTCOME,
};

// The query for a metric's rows, which ends with a condition that more can be added to. A row that
// lasts for a time is cut to the range. The caller frees the text.
char *metric_query(const struct metric *metric, int64_t from_ns, int64_t to_ns);

// What call trees count, given some rows and the sum of their weights.
static inline uint64_t metric_measure(const struct metric *metric, uint64_t rows, uint64_t weight)
{
	return metric->counts_samples ? rows : weight;
}

static inline const char *metric_measure_name(const struct metric *metric)
{
	return metric->counts_samples ? "samples" : metric->label;
}
