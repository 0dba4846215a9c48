// Tells a program's own functions from the plumbing through which every program waits and wakes:
// the C library, a language's threads and locks, and the like.
#pragma once

#include "analysis/threads/wait_kind.h"

struct frame_role {
	bool is_plumbing;
	bool sends_signal; // a function of the kernel's
	enum wait_kind kind; // what a wait under this frame is for, or WAITED_UNKNOWN
};

// `object` is the last part of a path, and `file` is the source file, which may be empty.
struct frame_role frame_role_of(const char *function, const char *object, const char *file,
				bool is_script);

bool function_takes_gil(const char *function);
