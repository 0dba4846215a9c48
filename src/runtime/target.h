// A recorded process's memory, as a runtime reads it from user space. The process is never stopped,
// and anything may be in there: check every length, and bound every loop.
#pragma once

#include "bpf/frame_step.h"
#include "unwind/walk.h"

struct target {
	int memory_fd; // a file whose offsets are addresses, such as /proc/PID/mem; or -1
	const struct walk *walk; // with a copy of the stack, during a step
	int64_t *budget; // unless NULL, what reads may still cost, in bytes; past that they fail
};

// Gives -1 if the process has gone, or may not be read.
int target_open(pid_t tid);

// An unsigned number of up to 8 bytes, or 0.
uint64_t target_number(const struct target *target, uint64_t address, uint32_t size);

// The text up to a NUL, cut at `limit` bytes; or NULL. The caller frees it.
char *target_text(const struct target *target, uint64_t address, uint32_t limit);
