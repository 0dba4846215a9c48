// Finds what in a stack explains a wait or a wake-up.
//
// The leaf never does: every wait ends in the scheduler, and nearly every lock in a futex. Take
//
//	schedule < futex_wait < __lll_lock_wait < pthread_mutex_lock < serve < start_thread
//
// Its site is `serve`, the innermost function that is the program's own. The frame below that,
// `pthread_mutex_lock`, says what the wait was for. In a stack with interpreted or generated
// frames, only those can be the site.
#pragma once

#include "analysis/call_tree.h"
#include "analysis/threads/plumbing.h"

#define SITE_PATH_DEPTH 5

// Its strings are the profile's.
struct call_site {
	const char *function; // NULL if no function of the program's own has a name
	const char *outermost; // of its own functions: what the thread was started to do; or NULL
	enum wait_kind kind; // what the frames say that a wait here is for, or WAITED_UNKNOWN
	bool sends_signal; // as the end of a process does to its other threads
	// The call that waited or woke, the site, and its nearest callers; then NULL.
	const char *path[SITE_PATH_DEPTH];
	size_t position; // of the site among the calls, or without one, of the best that there is
};

struct site_call {
	struct label label;
	const char *file;
};

// Zero is ready for use. It remembers what it has learnt of names and stacks, so all of them must
// come from one profile.
struct site_finder {
	ARRAY(struct site_call) calls; // the leaf first
	MAP(PAIR(struct site_call, struct frame_role)) roles;
	MAP(PAIR(uint32_t, struct call_site)) stacks;
};

void site_finder_deinit(struct site_finder *finder);

// For the `calls` that the caller has put into the finder.
struct call_site site_of_calls(struct site_finder *finder);
struct call_site site_of_stack(struct site_finder *finder, const struct profile *profile,
			       uint32_t stack);
