// Why a thread waited, and what ended the wait.
#pragma once

#include <stddef.h>

// X(constant, name). A recording keeps the constants' values, and views.sql has the names too, so
// these lists may grow only at their ends.
#define WAIT_REASONS(X)            \
	X(REASON_LOCK, "lock")     \
	X(REASON_GIL, "gil")       \
	X(REASON_SLEEP, "sleep")   \
	X(REASON_CHILD, "child")   \
	X(REASON_PIPE, "pipe")     \
	X(REASON_SOCKET, "socket") \
	X(REASON_POLL, "poll")     \
	X(REASON_DISK, "disk")     \
	X(REASON_OTHER, "other")

#define WAKER_KINDS(X)                  \
	X(WAKER_THREAD, "thread")       \
	X(WAKER_TIMER, "timer")         \
	X(WAKER_INTERRUPT, "interrupt") \
	X(WAKER_KERNEL, "kernel")       \
	X(WAKER_OUTSIDE, "outside")

enum wait_reason {
#define X(constant, name) constant,
	WAIT_REASONS(X)
#undef X
	// As in a recording of format 1. It is also the number of reasons.
	REASON_UNKNOWN,
};

// WAKER_THREAD is one in scope. The last two are a kernel thread and a process that are not.
enum waker_kind {
#define X(constant, name) constant,
	WAKER_KINDS(X)
#undef X
	// Also while the wait is open.
	WAKER_UNKNOWN,
};

// These two give NULL for what is unknown.
#define X(constant, name) name,
static inline const char *wait_reason_name(enum wait_reason reason)
{
	static const char *const names[] = { WAIT_REASONS(X) };
	return reason < REASON_UNKNOWN ? names[reason] : NULL;
}

static inline const char *waker_kind_name(enum waker_kind kind)
{
	static const char *const names[] = { WAKER_KINDS(X) };
	return kind < WAKER_UNKNOWN ? names[kind] : NULL;
}
#undef X
