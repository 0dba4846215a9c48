// Works out why a thread waited, and what woke it.
//
// The system call says most of the first, and is the same in every kernel. A few kernel functions
// say the rest. Those also show whether a wake-up came from the task that was on the CPU or from an
// interrupt on top of it, which BPF has no portable way to ask.
#pragma once

#include "base/map.h"
#include "bpf/wait_records.h"
#include "model/events.h"

// What the kernel frames of a stack show.
enum kernel_clue {
	CLUE_NONE,
	CLUE_NO_NAMES,
	// Of a waiter.
	CLUE_LOCK,
	CLUE_SLEEP,
	CLUE_POLL,
	CLUE_PIPE,
	CLUE_STOPPED,
	// Of a waker.
	CLUE_TIMER,
	CLUE_INTERRUPT,
	CLUE_SOFT_INTERRUPT,
	CLUE_LOOPBACK,
	CLUE_OWN_WORK,
};

// Remembers the clue of each address. A zeroed one with its `symbols` set is ready.
struct kernel_clues {
	struct kernel_symbols *symbols;
	MAP(PAIR(uint64_t, uint64_t)) by_address;
};

void kernel_clues_deinit(struct kernel_clues *clues);

enum wait_reason wait_find_reason(struct kernel_clues *clues, const struct wait_record *record,
				  const struct sample *waiter);

// For a timer or an interrupt, this also cuts off the frames of the task that was interrupted,
// which may be anyone's.
enum waker_kind wait_find_waker(struct kernel_clues *clues, enum waking_task task,
				struct sample *waker);
