// Reads a thread that is blocked, through /proc and without stopping it. It may wake at any moment,
// so what has been read counts only if it is then found not to have run.
#pragma once

#include "runtime/target.h"
#include "symbols/kernel.h"

// Walks the stack from the walk's registers, in a copy of that much of it.
enum walk_outcome blocked_thread_walk(const struct target *target, struct walk *walk,
				      struct tables *tables, size_t copy_size);

// Returns the depth, which is 0 without CAP_SYS_ADMIN. The scheduler's own frames are not listed.
uint32_t blocked_thread_kernel_frames(pid_t tid, struct kernel_symbols *symbols,
				      uint64_t ret[KERNEL_MAX_DEPTH]);
