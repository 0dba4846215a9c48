#include <errno.h>
#include <math.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "display.h"
#include "narrow.h"
#include "recording/reader.h"

// Columns are as wide as their first rows need, up to this, so that a long answer can stream.
#define ALIGNED_ROWS 1000
#define ALIGNED_WIDTH 60

static char *column_hex(sqlite3_stmt *row, int column)
{
	const uint8_t *bytes = sqlite3_column_blob(row, column);
	size_t size = (size_t)sqlite3_column_bytes(row, column);
	char *digits = memory_zeroed(2 * size + 1, 1);
	for (size_t i = 0; i < size; i++)
		snprintf(digits + 2 * i, 3, "%02x", bytes[i]);
	return digits;
}

static json_t *column_json(sqlite3_stmt *row, int column)
{
	OWNED(free) char *digits = NULL;
	switch (sqlite3_column_type(row, column)) {
	case SQLITE_INTEGER:
		return json_integer(sqlite3_column_int64(row, column));
	case SQLITE_FLOAT:
		return json_real(sqlite3_column_double(row, column)) ?: json_null();
	case SQLITE_BLOB:
		digits = column_hex(row, column);
		return json_string(digits);
	default:
		return json_text((const char *)sqlite3_column_text(row, column));
	}
}

// A name that two columns share gets a number, since an object could keep only one of them.
static void add_column(json_t *object, sqlite3_stmt *row, int column)
{
	OWNED(free) char *name = text_valid(sqlite3_column_name(row, column));
	OWNED(free) char *numbered = string_format("%s:%d", name, column + 1);
	json_object_set_new(object, json_object_get(object, name) ? numbered : name,
			    column_json(row, column));
}

static int print_json(sqlite3_stmt *statement)
{
	int result;
	bool is_first = true;
	while ((result = sqlite3_step(statement)) == SQLITE_ROW) {
		OWNED(json_decref) json_t *object = json_object();
		for (int column = 0; column < sqlite3_column_count(statement); column++)
			add_column(object, statement, column);
		fputs(is_first ? "[\n" : ",\n", stdout);
		json_dumpf(object, stdout, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
		is_first = false;
	}
	if (result == SQLITE_DONE)
		puts(is_first ? "[]" : "\n]");
	return result;
}

struct table {
	size_t columns;
	int *widths;
	ARRAY(char *) cells; // row by row
};

static void table_add(struct table *table, char *cell, bool may_widen)
{
	int *width = &table->widths[table->cells.count % table->columns];
	size_t length = display_length(cell);
	if (may_widen && length > (size_t)*width)
		*width = length < ALIGNED_WIDTH ? (int)length : ALIGNED_WIDTH;
	array_push(&table->cells, cell);
}

static void table_flush(struct table *table)
{
	for (size_t i = 0; i < table->cells.count; i++) {
		OWNED(free) char *cell = table->cells.items[i];
		if ((i + 1) % table->columns)
			printf("%-*s  ", display_field(cell, table->widths[i % table->columns]),
			       cell);
		else
			puts(cell);
	}
	array_clear(&table->cells);
}

static int print_table(sqlite3_stmt *statement)
{
	int result, columns = sqlite3_column_count(statement);
	OWNED(free) int *widths = memory_zeroed((size_t)columns, sizeof(int));
	struct table table = { .columns = (size_t)columns, .widths = widths };
	for (int column = 0; column < columns; column++)
		table_add(&table, text_printable(sqlite3_column_name(statement, column)), true);

	for (size_t rows = 1; (result = sqlite3_step(statement)) == SQLITE_ROW; rows++) {
		for (int column = 0; column < columns; column++) {
			bool is_blob = sqlite3_column_type(statement, column) == SQLITE_BLOB;
			table_add(&table,
				  is_blob ? column_hex(statement, column)
					  : text_printable((const char *)sqlite3_column_text(
								   statement, column)
								   ?: ""),
				  rows <= ALIGNED_ROWS);
		}
		if (rows >= ALIGNED_ROWS)
			table_flush(&table);
	}
	table_flush(&table);
	array_free(&table.cells);
	return result;
}

static struct ember_error *only_reads(void)
{
	return error_new(EROFS, "a query can only read a recording; use SELECT");
}

static struct ember_error *sql_error(sqlite3 *database)
{
	const char *message = sqlite3_errmsg(database);
	if (strncmp(message, "cannot modify", 13) == 0)
		return only_reads();
	const char *cure = "";
	if (strncmp(message, "no such table", 13) == 0)
		cure = "; list the views with: SELECT name FROM sqlite_master WHERE type = 'view'";
	else if (strncmp(message, "no such column", 14) == 0)
		cure = "; list a view's columns with: PRAGMA table_info(VIEW)";
	return error_new(EINVAL, "cannot run the query: %s%s", message, cure);
}

static struct ember_error *query(const char *path, struct period period, const char *sql,
				 bool as_json)
{
	OWNED(reader_close) struct reader *reader = NULL;
	TRY(recording_open(path, period, &reader));
	// Other losses are left to the counters view, but a whole unreadable interval deserves a
	// warning.
	if (reader_counter(reader, "intervals.unreadable"))
		say("%s", reader_info(reader, "warning") ?: "");
	if ((period.since_ns || period.until_ns) && reader_info(reader, "open_interval"))
		say("%s", reader_info(reader, "open_interval"));
	sqlite3 *database = reader_database(reader);

	OWNED(sqlite3_finalize) sqlite3_stmt *statement = NULL;
	if (sqlite3_prepare_v2(database, sql, -1, &statement, &sql) != SQLITE_OK)
		return sql_error(database);
	if (!statement)
		return error_new(EINVAL, "the query is empty; try: SELECT * FROM processes");
	if (!sqlite3_stmt_readonly(statement) || !sqlite3_column_count(statement))
		return only_reads();

	OWNED(sqlite3_finalize) sqlite3_stmt *next = NULL;
	if (sqlite3_prepare_v2(database, sql, -1, &next, NULL) != SQLITE_OK || next)
		return error_new(EINVAL, "give one SQL statement at a time");
	return (as_json ? print_json(statement) : print_table(statement)) == SQLITE_DONE
		       ? NULL
		       : sql_error(database);
}

int command_query(const struct command *command, int argc, char **argv)
{
	bool as_json = false;
	struct period period = { 0 };
	const struct option_spec specs[] = {
		{ 0, "json", NULL, NULL, &as_json, "print an array with an object for each row" },
		PERIOD_OPTIONS(period),
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	// SQL alone is about the default recording.
	bool has_file = !operands[0] || operands[1] || access(operands[0], F_OK) == 0;
	options_expect(command, operands, has_file ? 2 : 1, 2);
	return command_status(command, query(has_file ? operands[0] : DEFAULT_RECORDING, period,
					     operands[has_file], as_json));
}
