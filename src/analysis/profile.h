// The rows of one metric of a recording, here all called samples, with their stacks and frames, in
// memory.
//
// Each array is indexed by the recording's ids, so item 0 stands for "none".
#pragma once

#include "analysis/metric.h"
#include "base/map.h"

enum code_kind {
	CODE_USER,
	CODE_KERNEL,
	CODE_JIT, // or interpreted
	CODE_MARK, // not code: its frames are only names, such as the "--" before a waker
};

struct profile_object {
	enum code_kind kind;
	const char *name, *path, *build_id, *problem; // the last two may be empty
};
DEFINE_ARRAY(profile_object_array, struct profile_object);

struct profile_line {
	const char *function;
	const char *file; // may be empty
	int64_t number;
};

struct profile_frame {
	uint32_t object;
	uint64_t file_offset;
	ARRAY(struct profile_line) lines; // the function itself, then each call inlined into it
	// A frame in a waker's stack may stand for just one line of a recorded frame.
	uint32_t split_from; // or 0
	bool is_inlined;
};

struct profile_stack {
	uint32_t parent; // always a lower id
	uint32_t frame;
};

// The name of a frame that stands for those which a walk did not reach, given its outcome.
#define INCOMPLETE_MARK "[incomplete: %s]"

struct profile_outcome {
	const char *name, *advice;
	enum {
		STACK_COMPLETE,
		STACK_KERNEL_ONLY,
		STACK_INCOMPLETE
	} class;
	uint64_t samples;
};

// The sum of the samples that have the same program, stack and outcome.
struct profile_entry {
	struct profile_key {
		uint32_t program, stack, outcome;
	} key;
	uint64_t samples, weight;
};

// The part of an entry that one thread has, as metric_measure() counts it.
struct thread_share {
	struct thread_share_key {
		uint32_t thread, entry; // an id, which is not checked, and a position
	} key;
	uint64_t value;
};

// Says which samples to load.
struct sample_filter {
	const char *metric; // as metric_choose() takes it
	const char *thread; // a TID, a pattern of names, "main" or "busy"; or NULL
	int64_t from_ns, to_ns; // what waits are cut to; the second is 0 for no limit
	bool (*keep)(const void *context, int64_t process_id, const char *program, int64_t time_ns);
	const void *context; // this and `keep` may be NULL
	bool by_thread; // fill `thread_shares` too
};

struct profile {
	ARRAY(const char *) strings; // a program is an index here
	struct profile_object_array objects;
	ARRAY(struct profile_frame) frames;
	ARRAY(struct profile_stack) stacks;
	ARRAY(struct profile_outcome) outcomes;
	MAP(struct profile_entry) entries;
	MAP(struct thread_share) thread_shares;
	size_t recorded_stacks; // any after that many are the wakers metric's own
	struct waker_stacks *waker_stacks;
	MAP(PAIR(int64_t, uint64_t)) nested_ns; // for call-time, by the id of the outer call

	uint64_t samples, weight, in_kernel, recovered;
	uint64_t left_out; // calls that the metric cannot count
	int64_t start_unix_ns, duration_ns;
	struct metric metric;
	const char *title; // the command or scope

	struct text_pool *texts; // owns every string above; equal ones have one address
};

// A condition on `thread_id` in SQL, given a filter's `thread`. The caller frees it.
char *thread_condition(const char *thread);

// The query for the rows that a filter chooses from, which the caller frees.
char *profile_query(const struct profile *profile, const struct sample_filter *filter);

struct ember_error *profile_load(struct reader *reader, const struct sample_filter *filter,
				 struct profile **ret);
void profile_destroy(struct profile *profile);
DEFINE_OWNED(struct profile *, profile_destroy)

// Gives the weight of one of the query's rows. Returns false for a call that is left out.
bool profile_weigh(const struct profile *profile, const struct query_row *row, uint64_t *ret);

// Says how many calls are left out and why, or is NULL if none is. The caller frees it.
char *profile_left_out(const struct profile *profile);

// How many samples have stacks of one class.
uint64_t profile_count(const struct profile *profile, unsigned class);

// Converts a wait's weight to nanoseconds, without overflow.
static inline int64_t microseconds_ns(uint64_t microseconds)
{
	return microseconds < ROW_NUMBER_LIMIT / 1000 ? (int64_t)microseconds * 1000
						      : ROW_NUMBER_LIMIT;
}
