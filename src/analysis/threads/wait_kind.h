// What a thread was waiting for, as a report words it.
//
// A recording has a wait's reason, which is mostly the kernel's view. There, a contended mutex and
// a pool's worker with nothing to do are both a futex, and a lock of PostgreSQL's is a poll. A kind
// is that reason, corrected by the frames of the wait (plumbing.h).
#pragma once

#include <stdbool.h>
#include <stdint.h>

// X(constant, name, whether it holds up work, what a thread waited for, how another one ends that)
// clang-format off
#define WAIT_KINDS(X) \
	X(WAITED_UNKNOWN,   "unknown",   false, "",                  "until",   "woke it") \
	X(WAITED_LOCK,      "lock",      true,  " for a lock",       "that",    "released") \
	X(WAITED_GIL,       "gil",       true,  " for the GIL",      "",        "") \
	X(WAITED_CONDITION, "condition", false, " on a condition",   "that",    "signalled") \
	X(WAITED_FUTEX,     "futex",     false, " on a futex",       "until",   "woke it") \
	X(WAITED_SLEEP,     "sleep",     false, " in a sleep",       "until",   "woke it") \
	X(WAITED_CHILD,     "child",     false, " for a child",      "until",   "woke it") \
	X(WAITED_PIPE,      "pipe",      true,  " for a pipe",       "until",   "woke it") \
	X(WAITED_SOCKET,    "socket",    true,  " for a socket",     "until",   "woke it") \
	X(WAITED_ACCEPT,    "accept",    false, " for a connection", "until",   "woke it") \
	X(WAITED_POLL,      "poll",      false, " in a poll",        "until",   "woke it") \
	X(WAITED_DISK,      "disk",      true,  " for the disk",     "until",   "woke it") \
	X(WAITED_OTHER,     "other",     false, "",                  "until",   "woke it")
// clang-format on

enum wait_kind {
#define X(constant, ...) constant,
	WAIT_KINDS(X)
#undef X
	// The number of kinds.
	WAIT_KIND_COUNT,
};

struct wait_kind_traits {
	const char *name;
	bool holds_up; // it is seldom a wait for something to do
	const char *awaited, *conjunction, *ending;
};

static inline const struct wait_kind_traits *wait_kind_traits(enum wait_kind kind)
{
	static const struct wait_kind_traits traits[] = {
#define X(constant, ...) { __VA_ARGS__ },
		WAIT_KINDS(X)
#undef X
	};
	return &traits[kind];
}

// The kind that has the most time.
static inline enum wait_kind wait_kind_longest(const uint64_t times_ns[WAIT_KIND_COUNT])
{
	enum wait_kind longest = WAITED_UNKNOWN;
	for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
		longest = times_ns[kind] > times_ns[longest] ? kind : longest;
	return longest;
}
