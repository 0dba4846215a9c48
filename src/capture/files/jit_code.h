// Finds where a process names the code that it generates: its perf map, or its jitdump. Either is
// opened only for as long as it takes to read what is new in it.
#pragma once

#include "capture/files/own_mounts.h"
#include "model/events.h"

struct jit_names *jit_code_names(const struct process *process, const struct own_mounts *mounts);

// Whether a path names shared memory rather than a real file, and so may hold generated code.
bool jit_code_may_be_in(const char *path);
