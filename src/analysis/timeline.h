// The selected threads, samples and calls of a recording, each with its time. A profile only has
// sums; this is for the views that have a time axis.
#pragma once

#include "analysis/selection.h"
#include "analysis/trigger_mark.h"
#include "base/array.h"

struct timeline_thread {
	uint32_t process; // an index in the tree; 0 only in item 0, which stands for "none"
	uint32_t tid;
	const char *name;
	int64_t start_ns, end_ns; // clamped to the recording
};
DEFINE_ARRAY(timeline_thread_array, struct timeline_thread);

struct timeline_sample {
	int64_t time_ns;
	uint64_t weight;
	uint32_t thread;
	uint32_t entry; // an index in the profile's entries, which has its program, stack and
			// outcome
	uint32_t cpu;
};
DEFINE_ARRAY(timeline_sample_array, struct timeline_sample);

#define NO_DURATION (-1)

struct timeline_call {
	int64_t start_ns, duration_ns; // one that was still open lasts as long as its thread
	uint32_t thread;
	uint32_t stack, outcome; // in the profile, or 0
	const char *program, *probe;
	const char *items; // should be a JSON object, but comes from the file unchecked
	const char *note; // why it is unfinished, and which values were cut; or empty
};
DEFINE_ARRAY(timeline_call_array, struct timeline_call);

// Threads are indexed by id, and include those that are not selected. The others are in
// order of time.
struct timeline {
	struct timeline_thread_array threads;
	struct timeline_sample_array samples;
	struct timeline_call_array calls;
	struct trigger_mark trigger; // without a kind, unless it is in the selected time
	struct text_pool *texts;
};

// The selection must have been applied, and `profile` loaded with it.
struct ember_error *timeline_load(struct reader *reader, const struct selection *selection,
				  const struct profile *profile, struct timeline **ret);
// The same without the calls and the trigger.
struct ember_error *timeline_load_samples(struct reader *reader, const struct selection *selection,
					  const struct profile *profile, struct timeline **ret);
void timeline_destroy(struct timeline *timeline);
DEFINE_OWNED(struct timeline *, timeline_destroy)
