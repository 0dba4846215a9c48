// How a pack (pack.h) spells one column of one interval.
//
// Most numbers are close to another: a time to the one before it, a process's end to its start, and
// a thread's start to its process's. So a column names the predictor that suits it best, and has
// only the differences, which are small and compress well.
//
//   byte      the type of every cell, or MIXED_TYPES and then a byte for each
//   byte      the predictor: 0 for none, 1 for the cell above, or 2 + 2n for the row's column n,
//             or 3 + 2n for column n of the row that owns this one
//   numbers   for each cell that is not NULL, its difference, in signed LEB128
//
// A row's owner is what its first reference to another table leads to. A column of NULLs ends after
// its first byte, unless it is the table's first. That one takes a byte for each row, so a reader
// can check the number of rows before it makes room for them.
#pragma once

#include "base/cursor.h"
#include "recording/interval.h"

void pack_put_number(struct byte_array *bytes, int64_t number);

// The table must have rows.
void pack_column_write(const struct interval *interval, const struct interval_table *table,
		       size_t index, struct byte_array *bytes);

// The table must have its size, and earlier tables and columns their cells. Bad input sets the
// cursor's `failed`.
void pack_column_read(const struct interval *interval, struct interval_table *table, size_t index,
		      struct cursor *cursor);
