// Finds files, lines and inlined calls in Go's table.
#pragma once

#include "base/array.h"
#include "object/go_table.h"
#include "symbols/source_lines.h"

// Returns lines like those of a `struct source_query`, or none if the code is not Go's.
struct source_line_array go_lines_find(struct go_table *table, uint64_t address);
