#include "recording/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "recording/migration.h"

// A view in a hostile file could run for ever. Real ones take under one step for each byte.
#define STEPS_FOR_EACH_BYTE 100
#define STEPS_BETWEEN_CHECKS 100000

struct reader {
	char *path;
	sqlite3 *database;
	int64_t size, version;
	struct source_array sources;
	struct named_value_map info, counters;
};

static struct ember_error *read_error(const struct reader *reader, const char *cause)
{
	int code = sqlite3_errcode(reader->database);
	if (code == SQLITE_NOTADB)
		return error_new(EINVAL, "%s is not a recording; make one with emberline record",
				 reader->path);
	if (code == SQLITE_CANTOPEN || code == SQLITE_READONLY)
		return error_new(
			EACCES,
			"cannot read %s: %s; a recording that was cut short needs its -wal and -shm "
			"files, or a folder that you can write",
			reader->path, cause);
	if (code == SQLITE_IOERR || code == SQLITE_FULL)
		return error_new(
			EIO, "cannot read %s: %s; if its disk is full, make a little room there",
			reader->path, cause);
	return error_new(EBADMSG, "%s is damaged or truncated (%s); copy or record it again",
			 reader->path, cause);
}

static int spend_steps(void *context)
{
	int64_t *left = context;
	return (*left -= STEPS_BETWEEN_CHECKS) < 0;
}

// Text and blobs count against the budget too, or a hostile view could return a huge string in
// every row.
static bool spend_bytes(int64_t *left, int64_t bytes)
{
	enum {
		BYTES_FOR_EACH_STEP = 16
	};
	return (*left -= bytes / BYTES_FOR_EACH_STEP) >= 0;
}

struct ember_error *reader_each(struct reader *reader, const char *sql, row_handler *handle,
				void *context)
{
	OWNED(sqlite3_finalize) sqlite3_stmt *statement = NULL;
	if (sqlite3_prepare_v2(reader->database, sql, -1, &statement, NULL) != SQLITE_OK)
		return read_error(reader, sqlite3_errmsg(reader->database));

	int64_t steps = reader->size * STEPS_FOR_EACH_BYTE + STEPS_BETWEEN_CHECKS;
	sqlite3_progress_handler(reader->database, STEPS_BETWEEN_CHECKS, spend_steps, &steps);
	OWNED_ARRAY struct query_row row = { 0 };
	int result;
	while ((result = sqlite3_step(statement)) == SQLITE_ROW &&
	       spend_bytes(&steps, row_fetch(&row, statement)) && handle(context, &row))
		;
	sqlite3_progress_handler(reader->database, 0, NULL, NULL);

	if (result == SQLITE_DONE)
		return NULL;
	if (steps < 0)
		return read_error(reader, "one of its views does not end");
	return read_error(reader, result == SQLITE_ROW ? "a row refers to one that is missing"
						       : sqlite3_errmsg(reader->database));
}

static bool read_number(void *context, const struct query_row *row)
{
	*(int64_t *)context = row_number(row, 0);
	return true;
}

static bool read_named_value(void *context, const struct query_row *row)
{
	struct named_value_map *map = context;
	bool is_null = row_type(row, 1) == SQLITE_NULL;
	struct named_value entry = { .key = row_text(row, 0), .value = row_integer(row, 1) };
	if (map_has(map, entry.key))
		return false;
	entry.text = is_null ? NULL : string_copy(row_text(row, 1));
	map_put(map, entry);
	return true;
}

static bool read_source(void *context, const struct query_row *row)
{
	struct reader *reader = context;
	enum source_kind kind = source_kind_named(row_text(row, 2));
	if ((size_t)row_number(row, 0) != reader->sources.count + 1 || kind == SOURCE_KIND_COUNT)
		return false;
	struct source source = source_make((uint32_t)row_number(row, 0), kind, row_text(row, 1));
	source.frequency = row_number(row, 3);
	source.period = row_number(row, 4);
	array_push(&reader->sources, source);
	return true;
}

static struct ember_error *migrate(struct reader *reader)
{
	OWNED(free) char *sql = migration_for_reading(reader->version);
	return !sql || sqlite3_exec(reader->database, sql, NULL, NULL, NULL) == SQLITE_OK
		       ? NULL
		       : read_error(reader, sqlite3_errmsg(reader->database));
}

static struct ember_error *check_format(struct reader *reader)
{
	int64_t application = 0, version = 0, pages = 0, page_size = 0;
	TRY(reader_each(reader, "PRAGMA application_id", read_number, &application));
	TRY(reader_each(reader, "PRAGMA user_version", read_number, &version));
	if (application != RECORDING_APPLICATION_ID || version < 1)
		return error_new(EINVAL, "%s is not a recording; make one with emberline record",
				 reader->path);
	if (version > RECORDING_FORMAT_VERSION)
		return error_new(ENOTSUP,
				 "%s has format version %" PRId64
				 ", and this emberline reads up to %d; upgrade emberline",
				 reader->path, version, RECORDING_FORMAT_VERSION);

	// This counts what is still in the log, too.
	TRY(reader_each(reader, "PRAGMA page_count", read_number, &pages));
	TRY(reader_each(reader, "PRAGMA page_size", read_number, &page_size));
	reader->version = version;
	reader->size = pages * page_size;
	sqlite3_limit(reader->database, SQLITE_LIMIT_LENGTH,
		      reader->size < INT32_MAX / 16 ? 16 * (int)reader->size : INT32_MAX);
	return NULL;
}

struct ember_error *reader_open(const char *path, struct reader **ret)
{
	struct stat status;
	if (stat(path, &status) < 0 && errno == ENOENT)
		return error_new(
			ENOENT,
			"there is no %s; name a recording, or make one with emberline record",
			path);
	if (access(path, R_OK) < 0)
		return error_errno("cannot read %s", path);
	if (S_ISDIR(status.st_mode))
		return error_new(EISDIR, "%s is a folder; name one recording in it", path);
	if (!S_ISREG(status.st_mode))
		return error_new(EINVAL, "%s is not a regular file, so it is not a recording",
				 path);

	sqlite3 *database;
	if (database_open(path, SQLITE_OPEN_READONLY, &database) == SQLITE_OK)
		return reader_adopt(database, path, ret);
	struct ember_error *error =
		read_error(&(struct reader){ .path = (char *)path, .database = database },
			   sqlite3_errmsg(database));
	sqlite3_close_v2(database);
	return error;
}

struct ember_error *reader_adopt(sqlite3 *database, const char *path, struct reader **ret)
{
	OWNED(reader_close) struct reader *reader = NEW(struct reader);
	reader->path = string_copy(path);
	reader->database = database;
	sqlite3_db_config(reader->database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(reader->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_limit(reader->database, SQLITE_LIMIT_ATTACHED, 0);

	// One transaction, so that a recording in progress is seen at one moment.
	TRY(reader_each(reader, "BEGIN", read_number, &reader->size));
	TRY(check_format(reader));
	TRY(migrate(reader));
	TRY(reader_each(reader, "SELECT id, name, kind, frequency, period FROM source ORDER BY id",
			read_source, reader));
	TRY(reader_each(reader, "SELECT key, value FROM info", read_named_value, &reader->info));
	TRY(reader_each(reader, "SELECT name, value FROM counters", read_named_value,
			&reader->counters));
	*ret = TAKE(reader);
	return NULL;
}

static bool says_ok(void *context __attribute__((unused)), const struct query_row *row)
{
	return strcmp(row_text(row, 0), "ok") == 0;
}

struct ember_error *reader_check(struct reader *reader)
{
	return reader_each(reader, "PRAGMA quick_check(1)", says_ok, NULL);
}

static void named_values_free(struct named_value_map map)
{
	map_each(entry, map)
		free(entry->text);
	map_free(&map);
}

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	sqlite3_close_v2(reader->database);
	named_values_free(reader->info);
	named_values_free(reader->counters);
	array_free(&reader->sources);
	free(reader->path);
	free(reader);
}

sqlite3 *reader_database(struct reader *reader)
{
	return reader->database;
}

int64_t reader_version(const struct reader *reader)
{
	return reader->version;
}

struct source_array reader_sources(const struct reader *reader)
{
	return reader->sources;
}

struct named_value_map reader_counters(const struct reader *reader)
{
	return reader->counters;
}

static struct named_value find(struct named_value_map map, const char *key)
{
	return map_entry(&map, key);
}

int64_t reader_counter(const struct reader *reader, const char *name)
{
	return find(reader->counters, name).value;
}

int64_t reader_info_number(const struct reader *reader, const char *key)
{
	return find(reader->info, key).value;
}

const char *reader_info(const struct reader *reader, const char *key)
{
	return find(reader->info, key).text;
}
