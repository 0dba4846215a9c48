// Finds system calls, in a table that emberline carries: without tracefs a kernel does not name
// them.
#pragma once

#include "base/nearest.h"
#include "probe/btf_types.h"

// Adds to an array the calls that match a name, a glob or a number, and tells `nearest` of the
// rest.
struct ember_error *syscalls_find(const char *pattern, struct btf_types *types, struct type ***pool,
				  struct nearest *nearest, struct function ***ret);
