// Since 3.13, `_PyRuntime` begins with `_Py_DebugOffsets`, which tells debuggers where CPython
// keeps things. It is a list of words, whose order changes with each minor version.
#pragma once

#include "runtime/python/layout.h"

struct debug_offsets {
	char cookie[8];
	uint64_t version, is_free_threaded;
	uint64_t words[128];
};

bool debug_offsets_are_present(const char cookie[8]);

// Returns false if the version is unknown, or the words make no sense. The layout's addresses are
// counted from `_PyRuntime`.
bool debug_offsets_decode(const struct debug_offsets *offsets, unsigned minor_version,
			  struct python_layout *ret);
