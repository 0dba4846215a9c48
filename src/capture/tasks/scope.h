// Works out the scope from the options, and adopts the tasks that already exist. It finds them in
// /proc, and runs a BPF program on each to add it to the kernel's map of tasks. Tasks created later
// are added by the BPF programs themselves.
#pragma once

#include "capture/loader/programs.h"

// Checks the options, and fills in the parts of `programs` that describe the scope.
struct ember_error *scope_configure(const struct ember_capture_options *options,
				    struct programs_options *programs);

struct scope_helpers {
	void *context;
	// Is called often, so that the ring never overflows with the records of adopted tasks.
	void (*drain)(void *context);
	void (*note_complete)(void *context); // every task is in scope by now
	// NULL without stacks. Is called for each process of -p, once its mappings have been sent.
	void (*meet)(void *context, pid_t pid);
};

struct ember_error *scope_adopt(const struct ember_capture_options *options,
				struct programs *programs, const struct scope_helpers *helpers);
