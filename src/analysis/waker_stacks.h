// The stacks of the `wakers` metric. Each is a wait's stack, a frame named "--", and then the stack
// of what woke it, upside down, so that the two leaves meet:
//
//	main;serve;pthread_mutex_lock;schedule;--;try_to_wake_up;pthread_mutex_unlock;compact;server
//
// The last frame is the waker's program, or says what else it was, such as "[timer]". These stacks
// are added to a profile's own as it is loaded, so that no export needs a case for them.
#pragma once

#include "analysis/profile.h"

#define WAKER_SEPARATOR "--"
// How many stack nodes may be added to one profile.
#define WAKER_NODE_LIMIT (8 << 20)

// X(constant, the frame that stands for it, what a report calls it)
#define WAIT_ENDERS(X)                                           \
	X(ENDED_UNKNOWN, "[unknown]", "something unknown")       \
	X(ENDED_NEVER, "[still blocked]", "still blocked")       \
	X(ENDED_BY_THREAD, "[thread]", "a thread")               \
	X(ENDED_BY_SIGNAL, "[signal]", "a signal")               \
	X(ENDED_BY_TIMER, "[timer]", "a timer")                  \
	X(ENDED_BY_INTERRUPT, "[interrupt]", "an interrupt")     \
	X(ENDED_BY_KERNEL, "[kernel thread]", "a kernel thread") \
	X(ENDED_BY_OUTSIDER, "[outside process]", "a process outside the scope")

// How a wait ended: the recording's kinds of waker, and the two ways to have none. Only a report
// tells a signal from the thread that sent it.
enum wait_ender {
#define X(constant, ...) constant,
	WAIT_ENDERS(X)
#undef X
};

// Ids in a profile, each 0 if it is not known.
struct waker_key {
	uint32_t ender; // enum wait_ender
	uint32_t program, stack, outcome;
};

// Takes a row of waits. Returns false if it refers to what the profile lacks.
bool waker_of_row(const struct profile *profile, const struct query_row *row,
		  struct waker_key *ret);

// Gives the stack that has `waiter` and then the waker, and adds it to the profile if it is new.
// Gives 0 if that would pass the limit.
uint32_t waker_stack_add(struct profile *profile, uint32_t waiter, struct waker_key waker);
// The same for one that has been added. Gives 0 if it was not.
uint32_t waker_stack_find(const struct profile *profile, uint32_t waiter, struct waker_key waker);

void waker_stacks_destroy(struct waker_stacks *stacks);
