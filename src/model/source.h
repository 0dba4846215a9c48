// Where stacks come from: a perf event that is sampled, the waits of threads, their wakers, or
// probed calls.
//
// A capture has a list of sources, and each record of a stack carries a position in that list. A
// recording keeps the list as a table. So nothing has to guess what a stack's weight means.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

// X(constant, name in a recording, unit of a weight)
#define SOURCE_KINDS(X)                           \
	X(SOURCE_CLOCK, "clock", "nanoseconds")   \
	X(SOURCE_COUNTER, "counter", "count")     \
	X(SOURCE_WAITS, "waits", "nanoseconds")   \
	X(SOURCE_WAKERS, "wakers", "nanoseconds") \
	X(SOURCE_CALLS, "calls", "count")

enum source_kind {
#define X(constant, name, unit) constant,
	SOURCE_KINDS(X)
#undef X
	// The number of kinds.
	SOURCE_KIND_COUNT,
};

#define CLOCK_SOURCE_NAME "cpu-clock"
#define WAITS_SOURCE_NAME "off-cpu"
#define WAKERS_SOURCE_NAME "wakers"
#define CALLS_SOURCE_NAME "calls"

struct source {
	uint32_t id; // from 1
	enum source_kind kind;
	char name[32]; // of an event, as perf spells it: "cycles:upp"
	const char *unit;
	int64_t frequency, period; // a perf event has one of them, and the other is 0
};
DEFINE_ARRAY(source_array, struct source);

struct source source_make(uint32_t id, enum source_kind kind, const char *name);

static inline bool source_is_event(const struct source *source)
{
	return source->kind == SOURCE_CLOCK || source->kind == SOURCE_COUNTER;
}

const char *source_kind_name(enum source_kind kind);
// Gives SOURCE_KIND_COUNT for a name that is unknown.
enum source_kind source_kind_named(const char *name);

// Puts a name as a user typed it into its one spelling: " CPU_Cycles:u" becomes "cycles:u". The
// caller frees the text.
char *source_name_normalize(const char *typed);

// Whether two names are of one event, whatever their modifiers.
bool source_names_share_event(const char *a, const char *b);
// Whether they also count it in the same modes. Precision does not change what is counted.
bool source_names_count_the_same(const char *a, const char *b);
