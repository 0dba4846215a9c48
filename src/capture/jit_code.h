// Finds where a process names the code that it generates, while the process can still be asked.
#pragma once

#include "base/mapping_report.h"
#include "capture/events.h"

// `root` is the process's root directory, or OWN_ROOT.
struct jit_names *jit_code_names(const struct process *process, int root);

// A runtime announces its jitdump by mapping it.
bool jit_code_is_dump(const struct mapping_report *report);
void jit_code_open_dump(struct jit_names *names, int root, const struct mapping_report *report);

// Whether a path is only that of shared memory.
bool jit_code_may_be_in(const char *path);
