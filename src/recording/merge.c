#include "recording/merge.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"

// SQLite is about twice as fast when it is given many rows in each statement.
#define BATCH_ROWS 32

// What is kept about one table of the schema.
struct merged_table {
	char *insert_one, *insert_batch;
	bool combines; // whether a later row can change the earlier one with its identity
	MAP(struct { XXH128_hash_t key; }) identities; // digests, whose positions give the new ids
	size_t row_count; // if it has no identity
	struct u32_array new_ids; // by the ids of the interval that is being added
	ARRAY(struct value) waiting; // fewer rows than a batch
};

struct merger {
	struct store *store;
	bool owns_store;
	struct schema *schema;
	ARRAY(struct merged_table) tables; // in the schema's order
	size_t count, unreadable;
	char *warning;
	int64_t start_unix_ns, duration_ns, frequency, gap_seconds;

	// Of the interval that is being added.
	int64_t shift_ns, monotonic_start_ns;
	size_t earlier_processes;
	struct byte_array key; // of the row that is being copied
	struct string_array blobs;
	bool has_texts; // whether the table that is being copied has any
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
	OWNED(free) char *update = describe_update(table);
	OWNED(free)
	char *ending = update	       ? string_format("ON CONFLICT DO UPDATE SET %s", update)
		       : table->has_id ? string_copy("")
				       : string_copy("ON CONFLICT DO NOTHING");
	return (struct merged_table){ .insert_one = schema_insert_statement(table, 1, ending),
				      .insert_batch =
					      schema_insert_statement(table, BATCH_ROWS, ending),
				      .combines = update };
}

struct merger *merger_create_in(struct store *store)
{
	struct merger *merger = NEW(struct merger);
	merger->store = store;
	merger->schema = schema_create();
	array_each(table, merger->schema->tables)
		array_push(&merger->tables, prepare_table(table));
	return merger;
}

struct ember_error *merger_create(struct merger **ret)
{
	struct store *store;
	TRY(store_create_temporary(true, &store));
	*ret = merger_create_in(store);
	(*ret)->owns_store = true;
	return NULL;
}

void merger_destroy(struct merger *merger)
{
	if (!merger)
		return;
	if (merger->owns_store)
		store_destroy(merger->store);
	array_each(table, merger->tables) {
		free(table->insert_one);
		free(table->insert_batch);
		map_free(&table->identities);
		array_free(&table->new_ids);
		array_free(&table->waiting);
	}
	array_free(&merger->tables);
	array_free(&merger->key);
	schema_destroy(merger->schema);
	free(merger->warning);
	free(merger);
}

// Gives a row's cells as they are in the merged recording, but for its id.
static void convert(struct merger *merger, const struct interval *interval,
		    const struct interval_table *table, size_t row, struct value *ret)
{
	for (size_t i = 0; i < table->columns.count; i++) {
		const struct schema_column *schema = &table->schema->columns.items[i];
		const struct interval_column *column = &table->columns.items[i];
		uint64_t number = (uint64_t)column->numbers.items[row];
		if (schema->references != NO_TABLE) {
			ret[i] = store_id(
				merger->tables.items[schema->references].new_ids.items[number]);
		} else if (column->types.items[row] == VALUE_INTEGER) {
			ret[i] = INTEGER(number +
					 (schema->is_time ? (uint64_t)merger->shift_ns : 0));
		} else {
			ret[i] = interval_value(interval, column, row, &merger->blobs);
			merger->has_texts |= ret[i].type != VALUE_NULL;
		}
	}
}

static void add_to_key(struct merger *merger, struct value value)
{
	memcpy(array_extend(&merger->key, sizeof(value.integer)), &value.integer,
	       sizeof(value.integer));
	const char *text = value.type == VALUE_TEXT ? value.bytes : "";
	stpcpy((char *)array_extend(&merger->key, strlen(text) + 1), text);
}

// Numbers the keys of a table from 1, in the order that they come. Returns whether this one is new.
static bool take_key(struct merger *merger, struct merged_table *merged, uint32_t *ret)
{
	size_t known = merged->identities.count;
	*ret = (uint32_t)map_intern(&merged->identities,
				    XXH3_128bits(merger->key.items, merger->key.count)) +
	       1;
	array_clear(&merger->key);
	return *ret > known;
}

// Gives a row its id in the merged recording. Returns false if an earlier row has that already.
static bool identify(struct merger *merger, const struct schema_table *table,
		     struct merged_table *merged, struct value *values)
{
	for (size_t i = 0; i < table->columns.count && table->has_identity; i++) {
		// The wall clock can be set, so a task is known by its start on the monotonic one.
		if (table->columns.items[i].is_identity)
			add_to_key(merger, table->columns.items[i].is_time
						   ? INTEGER((uint64_t)values[i].integer +
							     (uint64_t)merger->monotonic_start_ns -
							     (uint64_t)merger->shift_ns)
						   : values[i]);
	}
	uint32_t id = (uint32_t)++merged->row_count;
	bool is_new = !table->has_identity || take_key(merger, merged, &id);
	array_push(&merged->new_ids, id);
	values[0] = INTEGER(id);
	return is_new;
}

// Each interval repeats the last exec of a process that it carries over from the one before.
static bool is_repeated_exec(const struct merger *merger, const struct schema_table *table,
			     const struct value *values)
{
	return values[schema_find_column(table, "is_earlier")].integer &&
	       (size_t)values[schema_find_column(table, "process_id")].integer <=
		       merger->earlier_processes;
}

// Each also repeats every counter, and most of those are zero.
static bool is_repeated_zero(struct merger *merger, const struct schema_table *table,
			     struct merged_table *merged, const struct value *values)
{
	if (values[schema_find_column(table, "value")].integer)
		return false;
	for (size_t i = 0; i < table->columns.count; i++)
		add_to_key(merger, values[i]);
	return !take_key(merger, merged, &(uint32_t){ 0 });
}

static void flush(struct merger *merger, struct merged_table *merged, size_t columns)
{
	for (size_t at = 0; at < merged->waiting.count; at += columns)
		store_run(merger->store, merged->insert_one, merged->waiting.items + at, columns);
	array_clear(&merged->waiting);
}

static void add_table(struct merger *merger, const struct interval *interval, size_t position)
{
	const struct interval_table *table = &interval->tables.items[position];
	const struct schema_table *schema = table->schema;
	struct merged_table *merged = &merger->tables.items[position];
	size_t columns = table->columns.count;
	bool are_execs = strcmp(schema->name, "exec") == 0,
	     are_counters = strcmp(schema->name, "counter") == 0;
	array_clear(&merged->new_ids);
	array_push(&merged->new_ids, 0);
	merger->has_texts = false;
	for (size_t row = 0; row < table->rows; row++) {
		struct value *values = array_extend(&merged->waiting, columns);
		convert(merger, interval, table, row, values);
		if ((schema->has_id && !identify(merger, schema, merged, values) &&
		     !merged->combines) ||
		    (are_execs && is_repeated_exec(merger, schema, values)) ||
		    (are_counters && is_repeated_zero(merger, schema, merged, values))) {
			array_resize(&merged->waiting, merged->waiting.count - columns);
		} else if (merged->waiting.count == BATCH_ROWS * columns) {
			store_run(merger->store, merged->insert_batch, merged->waiting.items,
				  merged->waiting.count);
			array_clear(&merged->waiting);
		}
	}
	// Numbers can wait for the next interval's, but texts do not last until then.
	if (merger->has_texts)
		flush(merger, merged, columns);
	strings_free(&merger->blobs);
}

void merger_add(struct merger *merger, const struct interval *interval)
{
	int64_t start = interval_start_ns(interval),
		frequency = interval_setting(interval, "frequency", INT64_MAX);
	if (!merger->count++) {
		merger->start_unix_ns = start;
		merger->frequency = frequency;
	}
	merger->shift_ns = clamp(start - merger->start_unix_ns, 0, ROW_NUMBER_LIMIT);
	if (merger->shift_ns > merger->duration_ns)
		merger->gap_seconds +=
			(merger->shift_ns - merger->duration_ns + SECOND / 2) / SECOND;
	if (frequency != merger->frequency && !merger->warning)
		merger->warning = string_copy(
			"the intervals were sampled at different rates, so counts of samples favour the faster");
	merger->monotonic_start_ns = interval_setting(interval, "start_monotonic_ns", INT64_MAX);
	merger->duration_ns = clamp(merger->shift_ns + interval_duration_ns(interval),
				    merger->duration_ns, INT64_MAX);
	merger->earlier_processes =
		merger->tables.items[schema_find_table(merger->schema, "process")].identities.count;

	// The first interval's settings are kept whole, and no other's.
	for (size_t i = 0; i < interval->tables.count; i++)
		if (merger->count == 1 ||
		    strcmp(merger->schema->tables.items[i].name, "setting") != 0)
			add_table(merger, interval, i);
}

size_t merger_count(const struct merger *merger)
{
	return merger->count;
}

static const struct merged_table *find_table(const struct merger *merger, const char *name)
{
	return &merger->tables.items[schema_find_table(merger->schema, name)];
}

uint32_t merger_new_id(const struct merger *merger, const char *table, uint64_t id)
{
	struct u32_array ids = find_table(merger, table)->new_ids;
	return id < ids.count ? ids.items[id] : 0;
}

void merger_note_unreadable(struct merger *merger, size_t count, const char *reason)
{
	merger->unreadable += count;
	free(merger->warning);
	merger->warning = string_format("left out: %s", reason);
}

void merger_note(struct merger *merger, const char *key, struct value value)
{
	store_setting(merger->store, key, value);
}

static void complete(struct merger *merger)
{
	for (size_t i = 0; i < merger->tables.count; i++)
		flush(merger, &merger->tables.items[i],
		      merger->schema->tables.items[i].columns.count);
	store_setting(merger->store, "duration_ns", INTEGER(merger->duration_ns));
}

void merger_hand_back(struct merger *merger)
{
	complete(merger);
	store_resume(merger->store, find_table(merger, "string")->identities.count);
}

struct ember_error *merger_finish(struct merger *merger, const char *name, struct reader **ret)
{
	sqlite3 *database;
	complete(merger);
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
