#include "recording/row.h"

int64_t row_fetch(struct query_row *row, sqlite3_stmt *statement)
{
	int64_t bytes = 0;
	array_resize(row, (size_t)sqlite3_column_count(statement));
	array_each(cell, *row) {
		// SQLite calls such a value unprotected, which is safe while only one thread uses
		// the connection.
		cell->value = sqlite3_column_value(statement, (int)(cell - row->items));
		cell->type = sqlite3_value_type(cell->value);
		cell->integer = cell->type == SQLITE_INTEGER ? sqlite3_value_int64(cell->value) : 0;
		if (cell->type == SQLITE_TEXT || cell->type == SQLITE_BLOB)
			bytes += sqlite3_value_bytes(cell->value);
	}
	return bytes;
}

const char *row_text(const struct query_row *row, int column)
{
	if (row_type(row, column) == SQLITE_NULL)
		return "";
	return (const char *)sqlite3_value_text(row->items[column].value) ?: "";
}
