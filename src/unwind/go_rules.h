// Makes unwind rules from Go's pclntab, which gives the size of the frame at each address.
// Functions of Go's runtime that start, end or switch stacks need more than that, and are
// recognised by name or by their flags.
#pragma once

#include "object/go_table.h"
#include "unwind/cfi_program.h"

// The first address that the function's rules must cover.
uint64_t go_rules_start(const struct go_function *function);

// Gives `sink` the rows that cover [start, end), which lies within the function.
void go_rules_make(const struct go_table *table, const struct go_function *function, uint64_t start,
		   uint64_t end, const struct row_sink *sink);
