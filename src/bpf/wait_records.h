// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The records of a wait, which wait.bpf.c explains. Up to three are sent, and joined by the time at
// which the wait began:
//
//   a sample of the source of waits    the waiter's stack
//   a sample of the source of wakers   the waker's; only kernel frames unless it is in scope
//   RECORD_WAIT                        how long it lasted, and what the thread had asked for
#pragma once

#include "bpf/records.h"

// Waits at least this long are kept, and shorter ones are sampled. A CPU that has too many to walk
// their stacks raises that bound, but no further than the second.
#define SHORT_WAIT_NS 1000000
#define ALWAYS_KEPT_WAIT_NS (64 * SHORT_WAIT_NS)

enum wait_fate {
	WAIT_UNDECIDED,
	WAIT_SKIPPED, // it only adds to the sum of its thread's short waits
	WAIT_CHOSEN, // to stand for that sum, unless a later one takes its place
	WAIT_KEPT, // for its own length
	WAIT_OPEN, // the same, but it has not ended
};

// The task that was on the CPU at a wake-up. An interrupt may have been running on top of it.
enum waking_task {
	WAKING_UNSEEN,
	WAKING_IN_SCOPE,
	WAKING_OUTSIDE,
	WAKING_KERNEL_THREAD,
	WAKING_IDLE,
};

#define NO_SYSTEM_CALL UINT32_MAX

// What a blocked thread had asked of the kernel.
struct wait_cause {
	uint64_t arguments[5];
	uint32_t call; // NO_SYSTEM_CALL in a page fault, and for a 32-bit one
	uint16_t file_mode; // if the first argument is taken for a descriptor; or 0
	bool is_io_wait;
};

struct wait_record {
	struct record_header header; // with the time of the end
	uint64_t start_ns;
	uint32_t short_ns; // if not 0, the sum that the last chosen wait stands for
	uint32_t count; // of the thread's waits that have ended since its last record
	uint16_t cpu; // that the thread left
	uint8_t fate; // enum wait_fate
	uint8_t waking_task; // enum waking_task
	bool waker_is_exiting;
	struct wait_cause cause;
};

// What user space can ask about a thread's wait.
enum wait_request {
	WAIT_ADOPT = 1 << 0, // begin one if the thread is blocked
	WAIT_SEND_REGISTERS = 1 << 1, // unless its stack has been sent
	WAIT_SEND_SO_FAR = 1 << 2, // with the sum of its short waits
};
