// A row of a query's result. Each call into SQLite for a column costs about as much as finding the
// value did, so all of a row's types and integers are fetched once, and then read from here.
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "base/memory.h"

#define ROW_NUMBER_LIMIT (INT64_C(1) << 53)

struct row_cell {
	sqlite3_value *value;
	int64_t integer; // 0 unless that is its type
	int type;
};

// It is freed as an array.
DEFINE_ARRAY(query_row, struct row_cell);

// Takes the row that a statement has just stepped to, which is valid until its next step. Returns
// how many bytes of text and blobs it has.
int64_t row_fetch(struct query_row *row, sqlite3_stmt *statement);

// SQLITE_INTEGER or the like. A column past the last is NULL.
static inline int row_type(const struct query_row *row, int column)
{
	return (size_t)column < row->count ? row->items[column].type : SQLITE_NULL;
}

// All 64 bits of a column, as for an address or an inode.
static inline int64_t row_integer(const struct query_row *row, int column)
{
	int type = row_type(row, column);
	if (type == SQLITE_INTEGER)
		return row->items[column].integer;
	return type == SQLITE_NULL ? 0 : sqlite3_value_int64(row->items[column].value);
}

// A column as a number, clamped to plus or minus ROW_NUMBER_LIMIT so that arithmetic cannot
// overflow.
static inline int64_t row_number(const struct query_row *row, int column)
{
	return clamp(row_integer(row, column), -ROW_NUMBER_LIMIT, ROW_NUMBER_LIMIT);
}

// The text of a column, never NULL, and valid until the next row.
const char *row_text(const struct query_row *row, int column);
