// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The kinds of place where a probe can be put, and how their calls differ.
//
// A kind has a line in the list below and three parts, which the build finds by its name:
//
//     probe/sites/NAME.c             NAME_site: parses its specs, and finds and types its functions
//     capture/probes/attach_NAME.c   NAME_attacher: chooses its BPF programs and attaches them
//     bpf/probe.bpf.c                those programs, which gather registers and run the plans
//
// No other code asks which kind it has. User space calls through the two tables. BPF cannot call
// through a pointer, so the code that its programs share tests the traits instead.
#pragma once

#include "bpf/records.h"

enum site_trait {
	// The hit's registers are those of user code, and it has no kernel stack.
	SITE_IN_USER_CODE = 1 << 0,
	// Its values may point into the kernel, as well as to user memory.
	SITE_HAS_KERNEL_POINTERS = 1 << 1,
	// It may be hit by an interrupt, and so in the idle task.
	SITE_RUNS_IN_INTERRUPTS = 1 << 2,
	// When functions end by jumping to one another, each return is reported by itself, the last
	// first. Without this, one return ends all the calls of a frame.
	SITE_RETURNS_SINGLY = 1 << 3,
	// The stack may move, and the thread change, between entry and return. No kind always has
	// this: it is added for a hit in a Go function.
	SITE_ON_GOROUTINE = 1 << 4,
};

// X(constant, name, traits)
#define SITE_KINDS(X)                                                               \
	X(SITE_SYSCALL, syscall, 0)                                                 \
	X(SITE_KPROBE, kprobe,                                                      \
	  SITE_HAS_KERNEL_POINTERS | SITE_RUNS_IN_INTERRUPTS | SITE_RETURNS_SINGLY) \
	X(SITE_UPROBE, uprobe, SITE_IN_USER_CODE)                                   \
	X(SITE_USDT, usdt, SITE_IN_USER_CODE)                                       \
	X(SITE_TRACEPOINT, tracepoint, SITE_HAS_KERNEL_POINTERS | SITE_RUNS_IN_INTERRUPTS)

enum site_kind {
#define X(constant, name, traits) constant,
	SITE_KINDS(X)
#undef X
	// The number of kinds.
	SITE_KIND_COUNT,
};

// Returns a set of `enum site_trait`s.
SHARED_INLINE uint32_t site_traits(enum site_kind kind)
{
#define X(constant, name, traits) \
	if (kind == (constant))   \
		return traits;
	SITE_KINDS(X)
#undef X
	return 0;
}
