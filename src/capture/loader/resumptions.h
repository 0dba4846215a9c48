// Finds a place at which BPF can run just as a thread gets its CPU back: see bpf/wait.bpf.c. Where
// a kernel has none, waits are as right, but each of them costs a walk.
#pragma once

#include <stdbool.h>

struct skeleton;

// Chooses the program to load.
void resumptions_configure(struct skeleton *skeleton, bool with_waits);

// Returns a link, or -1.
int resumptions_attach(struct skeleton *skeleton);
