// The resource limits that a capture raises for its process, and that commands must not inherit.
#pragma once

#include <sys/resource.h>

struct own_limits {
	struct rlimit open_files, locked_memory;
};

// Raises the soft limit on open files. Call it before libbpf, which raises the limit on locked
// memory on kernels that charge BPF to it.
void own_limits_raise(void);

// The limits that the program would have now, had it made no capture.
struct own_limits own_limits_of_program(void);
