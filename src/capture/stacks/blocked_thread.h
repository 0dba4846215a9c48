// Unwinds a thread that was already blocked when it came into scope, by reading its memory.
#pragma once

#include "unwind/walk.h"

// `walk` has the thread's registers and address space, and room for its frames.
enum walk_outcome blocked_thread_walk(pid_t tid, struct walk *walk, struct tables *tables);
