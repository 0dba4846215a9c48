// What grew and what shrank from one recording to another.
//
// Amounts are nanoseconds of CPU time, or counts of another event, so the rates of sampling may
// differ.
#pragma once

#include "analysis/call_tree.h"
#include "analysis/selection.h"
#include "base/array.h"

enum side {
	SIDE_OLD,
	SIDE_NEW,
	SIDE_COUNT,
};

struct change {
	const char *name;
	const char *object; // of a function
	bool is_in_kernel; // likewise
	uint64_t amounts[SIDE_COUNT];
	bool is_noise; // sampling alone could well make this difference
};
DEFINE_ARRAY(change_array, struct change);

struct comparison {
	const char *event; // NULL for CPU time
	int64_t unit_ns; // how long an amount of 1 is, or 0 if amounts are not times
	bool has_wakers; // a function's amount is then of the waits that it ended
	bool is_of_calls; // and here, of the calls that it made
	const char *titles[SIDE_COUNT];
	const char *endings[SIDE_COUNT]; // of the command, or NULL without one
	uint64_t totals[SIDE_COUNT], wall_ns[SIDE_COUNT];
	bool have_samples; // both recordings have samples
	// From the most grown to the most shrunk. A function's amount is what it used
	// itself.
	struct change_array programs, functions;

	// The stacks of both. A node's `self` is the larger of the two, so that what has gone still
	// shows.
	struct call_tree *tree;
	ARRAY(uint64_t) node_totals[SIDE_COUNT];

	struct text_pool *texts;
};

// Each selection must have been applied, and each profile loaded with it.
struct ember_error *comparison_create(const struct selection selections[SIDE_COUNT],
				      struct profile *const profiles[SIDE_COUNT],
				      struct comparison **ret);
void comparison_destroy(struct comparison *comparison);
DEFINE_OWNED(struct comparison *, comparison_destroy)

static inline double change_growth(const uint64_t amounts[SIDE_COUNT])
{
	return (double)amounts[SIDE_NEW] - (double)amounts[SIDE_OLD];
}
