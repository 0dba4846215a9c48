// The breakpoints in one file. They last as long as their descriptors, so a crash leaves none.
#pragma once

#include "capture/probe_programs.h"

struct uprobes;

// Attaches the probes of `file`: in the processes of an array, or if that is NULL, in all.
struct ember_error *uprobes_attach(struct skeleton *skeleton, const struct probe_setup *setup,
				   struct probes *probes, const struct user_file *file,
				   const pid_t *pids, struct uprobes **ret);
void uprobes_destroy(struct uprobes *uprobes);

// Whether someone waits to write to the file. The kernel would put the breakpoints into the new
// code at the old offsets, so they must go first.
bool uprobes_are_in_the_way(const struct uprobes *uprobes);
