#include "recording/merge.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text_pool.h"
#include "recording/schema.h"
#include "recording/store.h"

// What is kept about one table of the schema.
struct merged_table {
	char *select, *insert;
	struct text_pool *identities; // whose numbers give the new ids
	size_t row_count; // if it has no identity
	struct u32_array new_ids; // by the ids of the file that is being added
};

struct merger {
	struct store *store;
	struct schema *schema;
	ARRAY(struct merged_table) tables; // in the schema's order
	size_t count, unreadable;
	char *warning;
	int64_t start_unix_ns, duration_ns, frequency, gap_seconds;

	// Of the file that is being added.
	int position; // of the table that is being copied
	ARRAY(struct value) values; // the row that is being copied
	int64_t shift_ns, monotonic_start_ns;
	size_t earlier_processes;
};

// Returns the assignments that fold a later row into the earlier one, or NULL if none changes it.
static char *describe_update(const struct schema_table *table)
{
	static const char *const functions[][2] = {
		[COMBINE_LATEST] = { "coalesce", ", " },
		[COMBINE_SUMMED] = { "", " + " },
		[COMBINE_GREATEST] = { "max", ", " },
	};
	char *sql = NULL;
	array_each(column, table->columns) {
		const char *const *function = functions[column->combination];
		if (column->combination != COMBINE_FIRST)
			string_append(&sql, "%s%s = %s(excluded.%s%s%s)", sql ? ", " : "",
				      column->name, function[0], column->name, function[1],
				      column->name);
	}
	return sql;
}

static struct merged_table prepare_table(const struct schema_table *table)
{
	OWNED(free) char *names = NULL;
	OWNED(free) char *marks = NULL;
	array_each(column, table->columns) {
		string_append(&names, "%s%s", names ? ", " : "", column->name);
		string_append(&marks, "%s?", marks ? ", " : "");
	}
	OWNED(free) char *update = describe_update(table);
	return (struct merged_table){
		.select = string_format("SELECT %s FROM %s%s", names, table->name,
					table->has_id ? " ORDER BY id" : ""),
		.insert = string_format("INSERT INTO %s (%s) VALUES (%s) ON CONFLICT DO %s%s",
					table->name, names, marks,
					update ? "UPDATE SET " : "NOTHING", update ?: ""),
	};
}

struct ember_error *merger_create(struct merger **ret)
{
	struct store *store;
	TRY(store_create_temporary(true, &store));
	struct merger *merger = *ret = NEW(struct merger);
	merger->store = store;
	merger->schema = schema_create();
	array_each(table, merger->schema->tables)
		array_push(&merger->tables, prepare_table(table));
	return NULL;
}

void merger_destroy(struct merger *merger)
{
	if (!merger)
		return;
	store_destroy(merger->store);
	array_each(table, merger->tables) {
		free(table->select);
		free(table->insert);
		text_pool_destroy(table->identities);
		array_free(&table->new_ids);
	}
	array_free(&merger->tables);
	array_free(&merger->values);
	schema_destroy(merger->schema);
	free(merger->warning);
	free(merger);
}

// Gives a cell's value in the merged recording. Returns false if it refers to a missing row.
static bool convert(const struct merger *merger, const struct schema_column *column,
		    sqlite3_stmt *row, int index, struct value *ret)
{
	int type = sqlite3_column_type(row, index);
	// It is not clamped, since a start long ago must still tell which task it is.
	uint64_t number = type == SQLITE_INTEGER ? (uint64_t)sqlite3_column_int64(row, index) : 0;
	if (type == SQLITE_NULL) {
		*ret = store_id(0);
	} else if (column->references != NO_TABLE) {
		struct u32_array new_ids = merger->tables.items[column->references].new_ids;
		if (number >= new_ids.count)
			return false;
		*ret = store_id(new_ids.items[number]);
	} else if (column->is_time) {
		*ret = INTEGER(number + (uint64_t)merger->shift_ns);
	} else if (type == SQLITE_BLOB) {
		*ret = BLOB(sqlite3_column_blob(row, index), sqlite3_column_bytes(row, index));
	} else {
		*ret = type == SQLITE_TEXT ? TEXT(row_text(row, index)) : INTEGER(number);
	}
	return true;
}

// Returns the row's id in the merged recording, which an earlier row may already have.
static uint32_t identify(struct merger *merger, const struct schema_table *table)
{
	struct merged_table *merged = &merger->tables.items[merger->position];
	if (!table->has_identity)
		return (uint32_t)++merged->row_count;

	OWNED(free) char *key = NULL;
	array_each(column, table->columns) {
		struct value value = merger->values.items[column - table->columns.items];
		uint64_t number = (uint64_t)value.integer;
		// The wall clock can be set, so a task is known by its start on the monotonic one.
		if (column->is_time)
			number += (uint64_t)merger->monotonic_start_ns - (uint64_t)merger->shift_ns;
		if (column->is_identity)
			string_append(&key, "%" PRIx64 "%s\n", number,
				      value.type == VALUE_TEXT ? value.bytes : "");
	}
	return (uint32_t)text_pool_number(&merged->identities, key) + 1;
}

// Each file repeats the last exec of a process that it carries over from the one before.
static bool is_repeated_exec(const struct merger *merger, const struct schema_table *table)
{
	return strcmp(table->name, "exec") == 0 &&
	       merger->values.items[schema_find_column(table, "is_earlier")].integer &&
	       (size_t)merger->values.items[schema_find_column(table, "process_id")].integer <=
		       merger->earlier_processes;
}

static bool add_row(void *context, sqlite3_stmt *row)
{
	struct merger *merger = context;
	const struct schema_table *table = &merger->schema->tables.items[merger->position];
	struct merged_table *merged = &merger->tables.items[merger->position];
	array_resize(&merger->values, table->columns.count);
	for (int i = 0; i < (int)table->columns.count; i++)
		if (!convert(merger, &table->columns.items[i], row, i, &merger->values.items[i]))
			return false;
	if (is_repeated_exec(merger, table))
		return true;

	if (table->has_id) {
		if ((size_t)merger->values.items[0].integer != merged->new_ids.count)
			return false;
		uint32_t id = identify(merger, table);
		array_push(&merged->new_ids, id);
		merger->values.items[0] = INTEGER(id);
	}
	store_run(merger->store, merged->insert, merger->values.items, merger->values.count);
	return true;
}

static struct ember_error *add_tables(struct merger *merger, struct reader *reader)
{
	merger->earlier_processes = text_pool_count(
		merger->tables.items[schema_find_table(merger->schema, "process")].identities);
	array_each(table, merger->tables) {
		merger->position = (int)(table - merger->tables.items);
		array_clear(&table->new_ids);
		array_push(&table->new_ids, 0);
		// The first file's settings are kept whole, and no other's.
		if (merger->count == 1 ||
		    merger->position != schema_find_table(merger->schema, "setting"))
			TRY(reader_each(reader, table->select, add_row, merger));
	}
	return NULL;
}

struct ember_error *merger_add(struct merger *merger, struct reader *reader)
{
	int64_t start = clamp(reader_info_number(reader, "start_unix_ns"), 0, INT64_MAX);
	if (!merger->count++) {
		merger->start_unix_ns = start;
		merger->frequency = reader_info_number(reader, "frequency");
	}
	merger->shift_ns = clamp(start - merger->start_unix_ns, 0, ROW_NUMBER_LIMIT);
	if (merger->shift_ns > merger->duration_ns)
		merger->gap_seconds +=
			(merger->shift_ns - merger->duration_ns + SECOND / 2) / SECOND;
	if (reader_info_number(reader, "frequency") != merger->frequency && !merger->warning)
		merger->warning = string_copy(
			"the intervals were sampled at different rates, so counts of samples favour the faster");
	merger->monotonic_start_ns = reader_info_number(reader, "start_monotonic_ns");
	merger->duration_ns =
		clamp(merger->shift_ns +
			      clamp(reader_info_number(reader, "duration_ns"), 0, ROW_NUMBER_LIMIT),
		      merger->duration_ns, INT64_MAX);
	return add_tables(merger, reader);
}

size_t merger_count(const struct merger *merger)
{
	return merger->count;
}

void merger_note_unreadable(struct merger *merger, const char *reason)
{
	merger->unreadable++;
	free(merger->warning);
	merger->warning = string_format("left out: %s", reason);
}

struct ember_error *merger_finish(struct merger *merger, const char *name, struct reader **ret)
{
	sqlite3 *database;
	store_setting(merger->store, "duration_ns", INTEGER(merger->duration_ns));
	store_setting(merger->store, "intervals", INTEGER(merger->count));
	if (merger->warning)
		store_setting(merger->store, "warning", TEXT(merger->warning));
	store_run(merger->store, "DELETE FROM setting WHERE value IS NULL", NULL, 0);
	STORE(merger->store,
	      "REPLACE INTO counter (name, cpu, value)"
	      " VALUES ('intervals.unreadable', 0, ?), ('intervals.gap_seconds', 0, ?)",
	      INTEGER(merger->unreadable), INTEGER(merger->gap_seconds));
	TRY(store_take_database(merger->store, &database));
	return reader_adopt(database, name, ret);
}
