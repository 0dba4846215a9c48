// `emberline dump`: what each thread of some processes is doing now.
//
// It runs a capture for a few milliseconds. A blocked thread then has an open wait, and a running
// one a sample, so no thread is ever stopped. dump.c gathers those, lock_owners.c finds whom each
// thread is waiting for, and print.c shows the result.
#pragma once

#include "analysis/threads/wait_kind.h"
#include "base/map.h"
#include "base/text_pool.h"
#include "emberline.h"

// What a blocked thread is waiting for, where the lock itself records that.
struct lock_owner {
	const char *lock; // "mutex", "rwlock", "file" or "join"; NULL if the owner is not known
	uint64_t address; // of the lock, or 0
	pid_t pid, tid; // the second is 0 if a process with several threads holds a file's lock
	bool has_exited; // without unlocking; `tid` is then as its own namespace had it
	bool has_timeout; // so the waiter will give up, and is in no deadlock
};

struct dumped_thread {
	pid_t key; // its TID
	pid_t pid;
	const char *program, *name;
	const char *state; // "running", "blocked", "stopped" or "zombie"
	const char *reason; // NULL unless it is blocked
	enum wait_kind kind; // that reason, corrected by its frames
	bool is_still_blocked;
	int64_t seen_ns; // of its stack; 0 without one
	const char *outcome;
	ARRAY(struct ember_frame) frames; // leaf first
	struct lock_owner owner;
	unsigned deadlock; // numbered from 1; or 0
};

struct dump {
	MAP(struct dumped_thread) threads;
	struct text_pool *texts;
	unsigned deadlock_count;
};

// Fills in each thread's `owner` and `deadlock`.
void dump_find_lock_owners(struct dump *dump);

void dump_print_text(const struct dump *dump);
void dump_print_json(const struct dump *dump);
