// Finds files, lines and inlined calls in Go's table.
#pragma once

#include "object/go_table.h"
#include "symbols/source_lines.h"

// Returns an array like that of a `struct source_query`, or NULL if the code is not Go's.
struct source_line *go_lines_find(struct go_table *table, uint64_t address);
