#include "recording/merge.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text_pool.h"
#include "recording/store.h"

#define COLUMN_LIMIT 32

// A letter for each column says how it is copied: '-' as it is, 't' as a time, and one of these as
// the id of a string, an outcome, a process, a thread, an object, a frame or a stack. In upper
// case, that is the row's own id. 'N' is an id that nothing refers to.
#define ID_KINDS "suphofk"

#define SUM(column) #column " = " #column " + excluded." #column ", "
#define LATEST(column) #column " = coalesce(excluded." #column ", " #column "), "

static const struct table {
	const char *name, *columns;
	// Rows are the same if these columns are. Without any, all of them count.
	const char *identity;
	const char *on_conflict; // what a later row does to the earlier; by default, nothing
} tables[] = {
	{ "outcome", "U--", "\1", NULL },
	// clang-format off
	{ "process", "Pp-s--tt-----------------s", "\2\6",
	  LATEST(name_id) LATEST(end_ns) LATEST(wait_status) LATEST(oom_killed) LATEST(cgroup_id)
	  LATEST(max_rss_inherited) SUM(user_ns) SUM(system_ns) SUM(runnable_ns) SUM(minor_faults)
	  SUM(major_faults) SUM(voluntary_switches) SUM(involuntary_switches) SUM(read_bytes)
	  SUM(written_bytes) SUM(storage_read_bytes) SUM(storage_written_bytes)
	  "max_rss_bytes = max(max_rss_bytes, excluded.max_rss_bytes)" },
	{ "thread", "Hp-stt--", "\1\2\4",
	  LATEST(name_id) LATEST(end_ns) SUM(cpu_ns) "runnable_ns = runnable_ns + excluded.runnable_ns" },
	// clang-format on
	{ "renaming", "hts", NULL, NULL },
	{ "exec", "ptss------", NULL, NULL },
	{ "failed_exec", "pts-s", NULL, NULL },
	{ "cgroup_label", "s--", NULL, NULL },
	{ "object", "O-----", NULL, NULL },
	{ "frame", "Fo---s-s-", NULL, NULL },
	{ "inlined", "f-ss-", NULL, NULL },
	{ "stack", "Kkf", NULL, NULL },
	{ "sample", "Nthsk--u--", NULL, NULL },
	{ "wait", "Nt--hsku-", NULL, NULL },
	{ "counter", "---", NULL, "value = value + excluded.value" },
};

struct merger {
	struct store *store;
	char *inserts[COUNT_OF(tables)];
	struct text_pool *identities[sizeof(ID_KINDS)]; // whose numbers give the new ids
	size_t count, unreadable;
	char *warning;
	int64_t start_unix_ns, duration_ns, frequency, gap_seconds;

	// Of the file that is being added.
	const struct table *table;
	uint32_t *ids[sizeof(ID_KINDS)]; // arrays, from its ids to the new ones
	int64_t shift_ns, monotonic_start_ns;
	size_t earlier_processes;
};

struct ember_error *merger_create(struct merger **ret)
{
	struct store *store;
	TRY(store_create_temporary(true, &store));
	*ret = NEW(struct merger);
	(*ret)->store = store;
	for (size_t i = 0; i < COUNT_OF(tables); i++) {
		char **sql = &(*ret)->inserts[i];
		string_append(sql, "INSERT INTO %s VALUES (?", tables[i].name);
		for (size_t column = 1; tables[i].columns[column]; column++)
			string_append(sql, ", ?");
		string_append(sql, ") ON CONFLICT DO %s%s",
			      tables[i].on_conflict ? "UPDATE SET " : "NOTHING",
			      tables[i].on_conflict ?: "");
	}
	return NULL;
}

void merger_destroy(struct merger *merger)
{
	if (!merger)
		return;
	store_destroy(merger->store);
	for (size_t i = 0; i < COUNT_OF(tables); i++)
		free(merger->inserts[i]);
	for (size_t kind = 0; kind < sizeof(ID_KINDS); kind++) {
		text_pool_destroy(merger->identities[kind]);
		arrfree(merger->ids[kind]);
	}
	free(merger->warning);
	free(merger);
}

// The place of a letter in ID_KINDS, or that of its NUL.
static size_t kind_of(char letter)
{
	return strcspn(ID_KINDS, (char[]){ (char)(letter | ('a' - 'A')), '\0' });
}

static bool add_id(struct merger *merger, size_t kind, int64_t old, int64_t new)
{
	arrput(merger->ids[kind], (uint32_t) new);
	return old == arrlen(merger->ids[kind]) - 1;
}

static bool add_string(void *context, sqlite3_stmt *row)
{
	struct merger *merger = context;
	return add_id(merger, kind_of('s'), row_number(row, 0),
		      store_string(merger->store, row_text(row, 1)).integer);
}

static bool convert(const struct merger *merger, sqlite3_stmt *row, int column, struct value *ret)
{
	char letter = merger->table->columns[column];
	const uint32_t *ids = merger->ids[kind_of(letter)];
	int type = sqlite3_column_type(row, column);
	int64_t number = row_number(row, column);
	if (type == SQLITE_NULL || (letter >= 'A' && letter <= 'Z'))
		*ret = store_id(0);
	else if (letter ==
		 't') // not clamped, since a start long ago must still tell which task it is
		*ret = INTEGER((uint64_t)sqlite3_column_int64(row, column) +
			       (uint64_t)merger->shift_ns);
	else if (letter != '-' && (uint64_t)number >= arrlenu(ids))
		return false;
	else if (letter != '-')
		*ret = store_id(ids[number]);
	else if (type == SQLITE_BLOB)
		*ret = BLOB(sqlite3_column_blob(row, column), sqlite3_column_bytes(row, column));
	else
		*ret = type == SQLITE_TEXT ? TEXT(row_text(row, column))
					   : INTEGER(sqlite3_column_int64(row, column));
	return true;
}

// The wall clock can be set, so a task is known by its start on the monotonic one.
static int64_t identify(struct merger *merger, const struct value *values)
{
	const struct table *table = merger->table;
	OWNED(free) char *key = NULL;
	for (int column = 1; table->columns[column]; column++) {
		struct value value = values[column];
		if (table->identity && !strchr(table->identity, column))
			continue;
		uint64_t number = (uint64_t)value.integer;
		if (table->columns[column] == 't')
			number += (uint64_t)merger->monotonic_start_ns - (uint64_t)merger->shift_ns;
		string_append(&key, "%" PRIx64 "%s\n", number,
			      value.type == VALUE_TEXT ? value.bytes : "");
	}
	return (int64_t)text_pool_number(&merger->identities[kind_of(table->columns[0])], key) + 1;
}

static bool add_row(void *context, sqlite3_stmt *row)
{
	struct merger *merger = context;
	const char *columns = merger->table->columns;
	struct value values[COLUMN_LIMIT] = { 0 };
	int count = (int)strlen(columns);
	for (int column = 0; column < count; column++)
		if (!convert(merger, row, column, &values[column]))
			return false;

	// Each file repeats the last exec of a process that it carries over.
	if (strcmp(merger->table->name, "exec") == 0 && values[count - 1].integer &&
	    (size_t)values[0].integer <= merger->earlier_processes)
		return true;
	if (columns[0] >= 'A' && columns[0] <= 'Z' && columns[0] != 'N') {
		values[0] = INTEGER(identify(merger, values));
		if (!add_id(merger, kind_of(columns[0]), row_number(row, 0), values[0].integer))
			return false;
	}
	store_run(merger->store, merger->inserts[merger->table - tables], values, (size_t)count);
	return true;
}

static void set(struct merger *merger, const char *key, struct value value)
{
	STORE(merger->store, "INSERT OR REPLACE INTO setting VALUES (?, ?)", TEXT(key), value);
}

static bool add_setting(void *context, sqlite3_stmt *row)
{
	bool is_number = sqlite3_column_type(row, 1) == SQLITE_INTEGER;
	if (sqlite3_column_type(row, 1) != SQLITE_NULL)
		set(context, row_text(row, 0),
		    is_number ? INTEGER(sqlite3_column_int64(row, 1)) : TEXT(row_text(row, 1)));
	return true;
}

struct ember_error *merger_add(struct merger *merger, struct reader *reader)
{
	int64_t start = clamp(reader_info_number(reader, "start_unix_ns"), 0, INT64_MAX);
	if (!merger->count++) {
		merger->start_unix_ns = start;
		merger->frequency = reader_info_number(reader, "frequency");
		TRY(reader_each(reader, "SELECT key, value FROM info", add_setting, merger));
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
	merger->earlier_processes = text_pool_count(merger->identities[kind_of('p')]);
	for (size_t kind = 0; kind < strlen(ID_KINDS); kind++) {
		array_clear(merger->ids[kind]);
		arrput(merger->ids[kind], 0);
	}

	TRY(reader_each(reader, "SELECT id, text FROM string ORDER BY id", add_string, merger));
	for (merger->table = tables; merger->table < tables + COUNT_OF(tables); merger->table++) {
		OWNED(free) char *query = string_format("SELECT * FROM %s", merger->table->name);
		TRY(reader_each(reader, query, add_row, merger));
	}
	return NULL;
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
	set(merger, "duration_ns", INTEGER(merger->duration_ns));
	set(merger, "intervals", INTEGER(merger->count));
	if (merger->warning)
		set(merger, "warning", TEXT(merger->warning));
	STORE(merger->store,
	      "INSERT OR REPLACE INTO counter"
	      " VALUES ('intervals.unreadable', 0, ?), ('intervals.gap_seconds', 0, ?)",
	      INTEGER(merger->unreadable), INTEGER(merger->gap_seconds));
	TRY(store_take_database(merger->store, &database));
	return reader_adopt(database, name, ret);
}
