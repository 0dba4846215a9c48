// Why threads waited, and who is to blame: their waits, added up by the function that waited and
// what it waited for, each with the functions that ended them.
//
// Loading adds the waits to a table of threads. Once that is grouped, it is known which threads are
// idle, and the causes can be ranked.
#pragma once

#include "analysis/threads/thread_table.h"
#include "analysis/waker_stacks.h"

// The functions around a site that have the most time.
struct usual_path {
	const char *calls[SITE_PATH_DEPTH]; // as in struct call_site
	uint64_t blocked_ns;
};

struct cause_waker {
	struct cause_waker_key {
		uint64_t cause; // as numbered before they are ranked
		uint64_t ender; // enum wait_ender
		const char *program, *function; // of a thread; either may be NULL
	} key;
	uint64_t blocked_ns;
	struct usual_path path;
};

struct wait_finding {
	struct wait_finding_key {
		const char *program;
		const char *function; // the site; if it is NULL, `call` tells causes apart
		const char *call;
		uint32_t kind; // enum wait_kind
		uint32_t is_idle; // it is of idle threads
	} key;
	uint64_t blocked_ns;
	struct usual_path path;
	ARRAY(struct cause_waker) wakers; // the longest first
	// The GIL changes hands every few milliseconds, so its last holder says little. This is the
	// hottest function of the process that had the most of these waits, or NULL.
	const char *gil_holder;
	uint64_t holder_ns; // the waits that it was chosen by
	// In the order of ranking.
	enum {
		CAUSE_HOLDS_UP,
		CAUSE_OTHER,
		CAUSE_SLIGHT, // under a hundredth of the waits that count, or one more for the GIL
		CAUSE_IDLE,
	} rank;
};

// Its strings are the profile's.
struct wait_findings {
	ARRAY(struct wait_finding) all; // by rank, and then the longest first
	uint64_t waited_ns[WAIT_KIND_COUNT], idle_ns; // the first leaves out the second

	const struct profile *profile;
	struct site_finder sites;
	MAP(struct wait_sum) sums;
};

// What a row of waits was for, given what its frames say.
enum wait_kind wait_kind_of_row(const struct query_row *row, enum wait_kind by_frames);

// `waits` is the selection's off-cpu profile, and must outlive the causes and the table.
struct ember_error *wait_findings_load(struct reader *reader, const struct selection *selection,
				       const struct profile *waits, struct thread_table *threads,
				       struct wait_findings *ret);
void wait_findings_rank(struct wait_findings *causes, const struct thread_table *threads);
void wait_findings_deinit(struct wait_findings *causes);
