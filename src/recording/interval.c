#include "recording/interval.h"

#include <errno.h>

struct interval *interval_create(void)
{
	struct interval *interval = NEW(struct interval);
	interval->schema = schema_create();
	array_each(schema, interval->schema->tables) {
		struct interval_table table = { .schema = schema };
		while (table.columns.count < schema->columns.count)
			array_push(&table.columns, (struct interval_column){});
		array_push(&interval->tables, table);
	}
	return interval;
}

void interval_destroy(struct interval *interval)
{
	if (!interval)
		return;
	array_each(table, interval->tables) {
		array_each(column, table->columns) {
			array_free(&column->numbers);
			array_free(&column->types);
		}
		array_free(&table->columns);
	}
	array_free(&interval->tables);
	schema_destroy(interval->schema);
	text_pool_destroy(interval->texts);
	free(interval);
}

void interval_table_resize(struct interval_table *table, size_t rows)
{
	table->rows = rows;
	array_each(column, table->columns) {
		array_resize(&column->numbers, rows);
		array_resize(&column->types, rows);
	}
}

struct loader {
	struct interval *interval;
	struct interval_table *table;
	size_t cells;
};

static char *spell_blob(const uint8_t *bytes, size_t size)
{
	char *digits = memory_zeroed(2 * size + 1, 1);
	for (size_t i = 0; i < 2 * size; i++)
		digits[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
	return digits;
}

static void load_cell(struct interval *interval, const struct query_row *row, int index,
		      struct interval_column *column)
{
	int type = row_type(row, index);
	int64_t number = 0;
	if (type == SQLITE_TEXT) {
		number = (int64_t)text_pool_number(&interval->texts, row_text(row, index));
	} else if (type == SQLITE_BLOB) {
		sqlite3_value *value = row->items[index].value;
		const uint8_t *bytes = sqlite3_value_blob(value);
		OWNED(free) char *digits = spell_blob(bytes, (size_t)sqlite3_value_bytes(value));
		number = (int64_t)text_pool_number(&interval->texts, digits);
	} else {
		// It is not clamped, since a start long ago must still tell which task it is.
		number = row_integer(row, index);
	}
	array_push(&column->numbers, number);
	array_push(&column->types, type == SQLITE_NULL	 ? VALUE_NULL
				   : type == SQLITE_TEXT ? VALUE_TEXT
				   : type == SQLITE_BLOB ? VALUE_BLOB
							 : VALUE_INTEGER);
}

static bool load_row(void *context, const struct query_row *row)
{
	struct loader *loader = context;
	struct interval_table *table = loader->table;
	for (size_t i = 0; i < table->columns.count; i++)
		load_cell(loader->interval, row, (int)i, &table->columns.items[i]);
	table->rows++;
	return (loader->cells += table->columns.count) <= INTERVAL_CELL_LIMIT;
}

struct ember_error *interval_load(struct interval *interval, const char *path)
{
	OWNED(reader_close) struct reader *reader = NULL;
	TRY(reader_open(path, &reader));
	TRY(reader_check(reader));
	return interval_read(interval, reader, path);
}

struct ember_error *interval_read(struct interval *interval, struct reader *reader,
				  const char *path)
{
	struct loader loader = { .interval = interval };
	array_each(table, interval->tables) {
		OWNED(free) char *names = schema_column_names(table->schema);
		OWNED(free)
		char *sql = string_format("SELECT %s FROM %s%s", names, table->schema->name,
					  table->schema->has_id ? " ORDER BY id" : "");
		interval_table_resize(loader.table = table, 0);
		OWNED(ember_error_destroy)
		struct ember_error *error = reader_each(reader, sql, load_row, &loader);
		if (loader.cells > INTERVAL_CELL_LIMIT)
			return error_new(EFBIG,
					 "%s is too large to be joined with others; open it alone",
					 path);
		TRY(TAKE(error));
	}
	return interval_is_sound(interval)
		       ? NULL
		       : error_new(EBADMSG, "%s is damaged (a row refers to one that is missing)",
				   path);
}

static bool is_column_sound(const struct interval *interval, const struct interval_table *table,
			    size_t index)
{
	const struct interval_column *column = &table->columns.items[index];
	const struct schema_column *schema = &table->schema->columns.items[index];
	const struct interval_table *other =
		schema->references == NO_TABLE ? NULL : &interval->tables.items[schema->references];
	bool is_id = table->schema->has_id && index == 0;
	size_t text_count = text_pool_count(interval->texts);
	for (size_t row = 0; row < table->rows; row++) {
		uint64_t number = (uint64_t)column->numbers.items[row];
		uint8_t type = column->types.items[row];
		if (type == VALUE_TEXT || type == VALUE_BLOB
			    ? is_id || other || schema->is_time || number >= text_count
		    : is_id ? number != row + 1
			    : other && number > (other == table ? row : other->rows))
			return false;
	}
	return true;
}

bool interval_is_sound(const struct interval *interval)
{
	array_each(table, interval->tables)
		for (size_t i = 0; i < table->columns.count; i++)
			if (!is_column_sound(interval, table, i))
				return false;
	return true;
}

struct interval_table *interval_table(const struct interval *interval, const char *name)
{
	return &interval->tables.items[schema_find_table(interval->schema, name)];
}

struct interval_column *interval_column(const struct interval_table *table, const char *name)
{
	return &table->columns.items[schema_find_column(table->schema, name)];
}

int64_t *interval_find_setting(const struct interval *interval, const char *key)
{
	const struct interval_table *table = interval_table(interval, "setting");
	const struct interval_column *keys = interval_column(table, "key"),
				     *values = interval_column(table, "value");
	for (size_t row = 0; row < table->rows; row++)
		if (keys->types.items[row] == VALUE_TEXT &&
		    values->types.items[row] == VALUE_INTEGER &&
		    strcmp(text_pool_text(interval->texts, (size_t)keys->numbers.items[row]),
			   key) == 0)
			return &values->numbers.items[row];
	return NULL;
}

int64_t interval_setting(const struct interval *interval, const char *key, int64_t most)
{
	const int64_t *number = interval_find_setting(interval, key);
	return number ? clamp(*number, 0, most) : 0;
}

struct value interval_value(const struct interval *interval, const struct interval_column *column,
			    size_t row, struct string_array *allocations)
{
	struct value value = { column->types.items[row], column->numbers.items[row], NULL };
	if (value.type != VALUE_TEXT && value.type != VALUE_BLOB)
		return value;
	const char *text = text_pool_text(interval->texts, (size_t)value.integer);
	if (value.type == VALUE_TEXT)
		return TEXT(text);

	size_t size = strlen(text) / 2;
	char *bytes = memory_zeroed(size + 1, 1);
	for (size_t i = 0; i < size; i++)
		bytes[i] = (char)strtoul((char[]){ text[2 * i], text[2 * i + 1], '\0' }, NULL, 16);
	array_push(allocations, bytes);
	return BLOB(bytes, size);
}

struct ember_error *interval_open(const struct interval *interval, const char *name,
				  struct reader **ret)
{
	CLEANUP(strings_free) struct string_array allocations = { 0 };
	OWNED(store_destroy) struct store *store = NULL;
	OWNED_ARRAY ARRAY(struct value) values = { 0 };
	TRY(store_create_temporary(false, &store));
	array_each(table, interval->tables) {
		char *sql = schema_insert_statement(table->schema, 1, "");
		array_push(&allocations, sql);
		for (size_t row = 0; row < table->rows; row++) {
			array_clear(&values);
			array_each(column, table->columns)
				array_push(&values,
					   interval_value(interval, column, row, &allocations));
			store_run(store, sql, values.items, values.count);
		}
	}
	sqlite3 *database;
	TRY(store_take_database(store, &database));
	return reader_adopt(database, name, ret);
}
