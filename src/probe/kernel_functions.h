// Finds functions of the running kernel and its modules.
#pragma once

#include "base/nearest.h"
#include "probe/btf_types.h"

// Adds to an array the functions that match a name or a glob, and tells `nearest` of the rest.
// Those that must not be probed have an `obstacle`.
struct ember_error *kernel_functions_find(const char *pattern, struct btf_types *types,
					  struct type ***pool, struct nearest *nearest,
					  struct function ***ret);
