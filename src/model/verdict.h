// The verdict: how far a capture can be trusted, worked out from its counters alone.
//
// Every output shows this one structure, so no two can disagree. It lists what fell short, each
// with its share and its cure. verdict_text.h puts it into words.
#pragma once

#include "emberline.h"
#include "model/counters.h"

enum shortfall_kind {
	SHORTFALL_LOSS, // something is missing from the results
	SHORTFALL_DISTURBANCE, // nothing is missing, but the job was affected
	SHORTFALL_NOTE, // changes no conclusion
};

#define SHARE_UNKNOWN (-1.0)

struct shortfall {
	const char *counter;
	enum shortfall_kind kind;
	bool is_serious;
	uint64_t count;
	const char *what; // the words that follow the count
	double share; // from 0 to 1, or SHARE_UNKNOWN
	const char *share_of; // what that is a share of, or NULL if of the things counted
	const char *cure; // or NULL
};

#define SHORTFALL_LIMIT 56

struct verdict {
	enum ember_verdict level;
	bool is_unfinished; // the recording was cut short, or is still being made
	size_t count;
	struct shortfall shortfalls[SHORTFALL_LIMIT];
};

#define each_shortfall(item, verdict)                              \
	for (const struct shortfall *item = (verdict)->shortfalls; \
	     item < (verdict)->shortfalls + (verdict)->count; item++)

// Gives 0 for a counter that it does not know.
typedef uint64_t counter_getter(const void *context, const char *name);

struct verdict verdict_judge(counter_getter *counter, const void *context);

// For the array that capture_counters() gives.
struct verdict verdict_of_capture(struct cpu_counters_array cpus);

// Whether any shortfall is of this kind.
bool verdict_has(const struct verdict *verdict, enum shortfall_kind kind);

// The shortfall that a counter stands for, or NULL.
const struct shortfall *verdict_find(const struct verdict *verdict, const char *counter);
