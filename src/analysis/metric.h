// What a report or an export counts: one source of a recording, as `--metric` chooses it.
//
// Every source is read as rows with the same columns (`enum sample_column`), each a stack with a
// weight. What differs between kinds of source is in this structure, so the code that builds call
// trees and writes formats has no case for any of them.
#pragma once

#include "model/source.h"
#include "recording/reader.h"

#define CALL_TIME_METRIC_NAME "call-time"
#define CALL_ITEM_METRIC_PREFIX "call:"
#define METRIC_ITEM_SIZE 128

// What one probed call counts for (call_weights.h).
enum call_weight {
	CALL_WEIGHT_NONE, // the metric is not of calls
	CALL_WEIGHT_ONE,
	CALL_WEIGHT_TIME,
	CALL_WEIGHT_ITEM,
};

struct metric {
	struct source source; // with an id of 0 and no name if the recording has no samples
	char label[METRIC_ITEM_SIZE + 16]; // for people: "page-faults", or "microseconds blocked"
	// What pprof calls the weights: "cpu", "off_cpu" or "page-faults".
	char quantity[METRIC_ITEM_SIZE + 16];
	const char *unit; // of the weights: "nanoseconds", "microseconds" or "count"
	const char *rows; // what they are: "samples", "waits" or "calls"
	bool counts_samples; // each has the same weight, so trees count them and not their weights
	bool is_sampled; // if not, a stack's leaf says little: it is the scheduler, or what was
			 // probed
	bool has_wakers; // each stack goes on into that of its waker (waker_stacks.h)
	enum call_weight call_weight;
	char item[METRIC_ITEM_SIZE]; // its key in a call's values
	bool ends_in_callee; // a user function at the leaf of a stack is the one that was called
};

// Takes the name of a source, "cpu", a metric of calls, or NULL for the first event.
struct ember_error *metric_choose(struct reader *reader, const char *name, struct metric *ret);

// The metrics of calls that a recording has, such as "calls, call:size"; or NULL. The caller frees
// the text.
char *metric_list_calls(struct reader *reader);

static inline bool metric_is_of_waits(const struct metric *metric)
{
	return !metric->is_sampled && !metric->call_weight;
}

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
	// A row of calls has this too. Its outcome or weight is NULL if the call has none.
	CALL_COLUMN_ID,
	// Only a row of waits has the rest.
	WAIT_COLUMN_END = CALL_COLUMN_ID,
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
