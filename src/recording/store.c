#include "recording/store.h"

#include <errno.h>

#include "base/text.h"
#include "base/text_pool.h"
#include "recording/earlier_recording.h"
#include "recording/format.h"
#include "recording/migration.h"
#include "recording/output_rescue.h"
#include "recording/schema.h"

// Every table takes at least a page, and that is most of a small recording, so the agent's
// intervals use smaller pages.
#define PAGE_SIZE 4096
#define SMALL_PAGE_SIZE 1024

#define BATCH_ROWS 64

// The statements of one insertion, and its rows that are still to be added.
struct batch {
	const struct insertion *insertion;
	size_t columns;
	char *insert_one, *insert_all;
	ARRAY(struct value) values;
};

struct store {
	const struct user *user;
	struct output_file file;
	sqlite3 *database;
	bool is_published;
	struct earlier_recording *earlier; // only while publishing can be undone
	struct ember_error *error;
	MAP(PAIR(uintptr_t, sqlite3_stmt *)) statements; // by the address of their SQL
	ARRAY(struct batch) batches;
	struct text_pool *strings; // whose numbers give the ids
	size_t earlier_strings; // in a file that was reopened
};

static void check(struct store *store, sqlite3 *database, int result)
{
	if (result == SQLITE_OK || result == SQLITE_DONE || store->error)
		return;
	int code = database_errno(database);
	store->error = error_new(code, "cannot write %s: %s", store->file.path,
				 code == EIO ? sqlite3_errmsg(database) : strerror(code));
}

static void execute(struct store *store, const char *sql)
{
	if (!store->error)
		check(store, store->database, sqlite3_exec(store->database, sql, NULL, NULL, NULL));
}

void store_flush(struct store *store)
{
	array_each(batch, store->batches) {
		for (size_t at = 0; at < batch->values.count; at += batch->columns)
			store_run(store, batch->insert_one, batch->values.items + at,
				  batch->columns);
		array_clear(&batch->values);
	}
}

static void end_transaction(struct store *store)
{
	store_flush(store);
	execute(store, "COMMIT");
}

// The kept error stays, so that nothing more is written after a failure.
static struct ember_error *report(const struct store *store)
{
	return store->error ? error_new(ember_error_code(store->error), "%s",
					ember_error_message(store->error))
			    : NULL;
}

static void forget_statements(struct store *store)
{
	map_each(statement, store->statements)
		sqlite3_finalize(statement->value);
	map_free(&store->statements);
}

static void disconnect(struct store *store)
{
	forget_statements(store);
	sqlite3_close_v2(TAKE(store->database));
}

static struct ember_error *begin_empty(struct store *store, const char *name, int page_size)
{
	int result = sqlite3_open_v2(
		name, &store->database,
		SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL);
	check(store, store->database, result);
	OWNED(free)
	char *marks = string_format(
		"PRAGMA page_size = %d; PRAGMA application_id = %d; PRAGMA user_version = %d; BEGIN",
		page_size, RECORDING_APPLICATION_ID, RECORDING_FORMAT_VERSION);
	execute(store, marks);
	OWNED(free) char *schema = schema_sql();
	execute(store, schema);
	return report(store);
}

struct ember_error *store_create_temporary(bool may_be_large, struct store **ret)
{
	OWNED(store_destroy) struct store *store = NEW(struct store);
	store->file = OUTPUT_FILE_NONE;
	store->file.path = string_copy("a temporary database");
	TRY(may_be_large ? begin_empty(store, "", PAGE_SIZE)
			 : begin_empty(store, ":memory:", SMALL_PAGE_SIZE));
	execute(store, "COMMIT; BEGIN"); // see empty()
	*ret = TAKE(store);
	return NULL;
}

struct ember_error *store_create(const char *path, const struct user *user, struct store **ret)
{
	OWNED(store_destroy) struct store *store = NEW(struct store);
	store->user = user;
	store->file = OUTPUT_FILE_NONE;

	WITH_RIGHTS_OF(user);
	TRY(output_file_claim(&store->file, path));
	TRY(begin_empty(store, ":memory:", PAGE_SIZE));

	// Prove now, while a failure costs nothing, that the disk has room to begin.
	TRY(output_file_check_room(&store->file, (int64_t)store_size(store)));
	*ret = TAKE(store);
	return NULL;
}

void store_destroy(struct store *store)
{
	if (!store)
		return;
	// Closing a database in WAL mode deletes files, which only its user's rights may do.
	CLEANUP(user_return_rights) struct borrowed_rights rights = { 0 };
	ember_error_destroy(user_borrow_rights(store->database ? store->user : NULL, &rights));
	disconnect(store);
	output_file_deinit(&store->file);
	earlier_recording_release(store->earlier);
	ember_error_destroy(store->error);
	text_pool_destroy(store->strings);
	array_each(batch, store->batches) {
		free(batch->insert_one);
		free(batch->insert_all);
		array_free(&batch->values);
	}
	array_free(&store->batches);
	free(store);
}

DEFINE_OWNED(void *, sqlite3_free)

// Gives the bytes of the whole database, for sqlite3_free(). They include any open transaction.
static struct ember_error *copy_image(struct store *store, void **ret, size_t *ret_size)
{
	enum {
		JOURNAL_VERSIONS = 18,
		WITHOUT_LOG = 1
	}; // in SQLite's file header
	sqlite3_int64 size;
	unsigned char *image = sqlite3_serialize(store->database, "main", &size, 0);
	if (!image)
		return error_new(ENOMEM, "cannot write %s: out of memory", store->file.path);
	memset(image + JOURNAL_VERSIONS, WITHOUT_LOG, 2);
	*ret = image;
	*ret_size = (size_t)size;
	return NULL;
}

typedef struct ember_error *file_writer(struct output_file *file, const struct contents *contents);

// Writes the whole database as a new file.
static struct ember_error *write_afresh(struct store *store, file_writer *write_file)
{
	OWNED(sqlite3_free) void *image = NULL;
	size_t size = 0;
	TRY(copy_image(store, &image, &size));
	// Closing the connection to a file deletes its log, which may by then be the new file's.
	if (store->is_published)
		disconnect(store);
	return write_file(&store->file,
			  &(struct contents){ .bytes = image, .size = size, .is_recording = true });
}

// The folder was there at the start, but may have gone since.
static struct ember_error *publish_somewhere(struct output_file *file,
					     const struct contents *contents)
{
	OWNED(ember_error_destroy) struct ember_error *error = output_file_publish(file, contents);
	return error && ember_error_code(error) == ENOENT ? output_rescue(file, contents)
							  : TAKE(error);
}

// The caller has the user's rights.
static void connect_to_file(struct store *store)
{
	store->is_published = true;
	int result = database_open(store->file.path, SQLITE_OPEN_READWRITE, &store->database);
	check(store, store->database, result);
	if (!store->error) {
		sqlite3_db_config(store->database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
		sqlite3_db_config(store->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	}
	// Syncing would stall behind a build's own writes, and guards only against the machine
	// going down. The journal is off for the switch so that a crash cannot leave one. The first
	// read opens the log, while we still have the user's rights.
	execute(store,
		"PRAGMA synchronous = OFF; PRAGMA temp_store = MEMORY; PRAGMA journal_mode = OFF;"
		"PRAGMA journal_mode = WAL; SELECT * FROM setting");
}

static struct ember_error *publish(struct store *store)
{
	WITH_RIGHTS_OF(store->user);
	TRY(write_afresh(store, publish_somewhere));
	disconnect(store);
	connect_to_file(store);
	return NULL;
}

void store_begin_trial(struct store *store)
{
	CLEANUP(user_return_rights) struct borrowed_rights rights = { 0 };
	OWNED(ember_error_destroy)
	struct ember_error *error = user_borrow_rights(store->user, &rights);
	if (!error && !store->is_published)
		store->earlier = earlier_recording_hold(store->file.path);
}

static struct ember_error *return_to_memory(struct store *store)
{
	void *image = NULL;
	size_t size = 0;
	end_transaction(store);
	TRY(copy_image(store, &image, &size));
	disconnect(store);
	store->is_published = false;
	int result = sqlite3_open_v2(":memory:", &store->database,
				     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
	check(store, store->database,
	      result
		      ?: sqlite3_deserialize(
				 store->database, "main", image, (int64_t)size, (int64_t)size,
				 SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE));
	execute(store, "BEGIN");
	return NULL;
}

struct ember_error *store_end_trial(struct store *store, bool is_kept)
{
	OWNED(earlier_recording_release) struct earlier_recording *earlier = TAKE(store->earlier);
	if (is_kept || !earlier)
		return NULL;
	WITH_RIGHTS_OF(store->user);
	if (!store->error && store->is_published) {
		struct ember_error *error = return_to_memory(store);
		store->error = store->error ?: TAKE(error);
		ember_error_destroy(error);
	}
	return earlier_recording_put_back(earlier);
}

const char *store_other_path(const struct store *store)
{
	return store->file.is_elsewhere ? store->file.path : NULL;
}

struct ember_error *store_reopen(const char *path, const struct user *user,
				 struct earlier_contents contents, struct store **ret)
{
	OWNED(store_destroy) struct store *store = NEW(struct store);
	*store = (struct store){ .user = user,
				 .file = OUTPUT_FILE_NONE,
				 .earlier_strings = contents.string_count };
	WITH_RIGHTS_OF(user);
	TRY(output_file_claim(&store->file, path));
	TRY(output_file_check_room(&store->file, 1)); // for the log
	connect_to_file(store);
	execute(store, "BEGIN");
	OWNED(free) char *migration = migration_for_writing(contents.version);
	if (migration)
		execute(store, migration);
	TRY(report(store));
	*ret = TAKE(store);
	return NULL;
}

struct ember_error *store_commit(struct store *store)
{
	end_transaction(store);
	if (!store->is_published && !store->error)
		store->error = publish(store);
	// Keep the main file current, for someone who copies it alone after a crash.
	if (!store->error)
		sqlite3_wal_checkpoint_v2(store->database, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL,
					  NULL);
	execute(store, "BEGIN");
	return report(store);
}

// A commit goes to the log, and is then copied into the file. If the disk filled up during that
// copy, the file would be whole only together with its log. So the room is taken beforehand, while
// a failure still leaves the earlier recording as it was.
static void reserve_room(struct store *store)
{
	OWNED(sqlite3_finalize) sqlite3_stmt *query = NULL;
	check(store, store->database,
	      sqlite3_prepare_v2(
		      store->database,
		      "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", -1,
		      &query, NULL));
	if (store->error || sqlite3_step(query) != SQLITE_ROW)
		return;
	// SQLite ignores the hint unless the file has a chunk size.
	sqlite3_int64 size = sqlite3_column_int64(query, 0);
	sqlite3_file_control(store->database, "main", SQLITE_FCNTL_CHUNK_SIZE,
			     &(int){ SMALL_PAGE_SIZE });
	if (sqlite3_file_control(store->database, "main", SQLITE_FCNTL_SIZE_HINT, &size) !=
	    SQLITE_OK)
		store->error = error_new(ENOSPC, "cannot write %s: %s", store->file.path,
					 strerror(ENOSPC));
}

struct ember_error *store_close(struct store *store)
{
	store_flush(store);
	if (store->is_published && !store->error)
		reserve_room(store);
	TRY(store_commit(store));
	WITH_RIGHTS_OF(store->user);
	end_transaction(store);
	// The recorded command may have deleted the file, as `git clean` would, or moved its
	// folder.
	if (!store->error && store->file.fd >= 0 &&
	    !output_path_leads_to(store->file.path, store->file.fd))
		return write_afresh(store, output_rescue);
	// This fails only while someone is reading, and then the log stays, as after a crash.
	if (!store->error)
		sqlite3_exec(store->database, "PRAGMA journal_mode = OFF", NULL, NULL, NULL);
	disconnect(store);
	return report(store);
}

static struct ember_error *save(struct store *store, const char *path, const struct user *user)
{
	store_flush(store);
	TRY(report(store));
	WITH_RIGHTS_OF(user);
	output_file_deinit(&store->file);
	TRY(output_file_init(&store->file, path));
	struct ember_error *error = write_afresh(store, output_file_publish);
	close_fd(&store->file.name_fd);
	close_fd(&store->file.fd);
	return error;
}

// A temporary store commits only its schema. Rolling back to that keeps the prepared statements,
// and spares the agent parsing the schema again for each interval.
static void empty(struct store *store)
{
	ember_error_destroy(TAKE(store->error));
	text_pool_destroy(TAKE(store->strings));
	// After some errors, SQLite has rolled back by itself.
	execute(store, sqlite3_get_autocommit(store->database) ? "BEGIN" : "ROLLBACK; BEGIN");
}

struct ember_error *store_save_and_empty(struct store *store, const char *path,
					 const struct user *user)
{
	struct ember_error *error = save(store, path, user);
	empty(store);
	return error;
}

struct ember_error *store_take_and_empty(struct store *store, void **ret, size_t *ret_size)
{
	store_flush(store);
	struct ember_error *error = report(store) ?: copy_image(store, ret, ret_size);
	empty(store);
	return error;
}

struct ember_error *store_take_database(struct store *store, sqlite3 **ret)
{
	end_transaction(store);
	execute(store, "PRAGMA query_only = ON");
	TRY(report(store));
	forget_statements(store);
	*ret = TAKE(store->database);
	return NULL;
}

static void bind(sqlite3_stmt *statement, int index, struct value value)
{
	if (value.type == VALUE_INTEGER)
		sqlite3_bind_int64(statement, index, value.integer);
	else if (value.type == VALUE_NULL || !value.bytes)
		sqlite3_bind_null(statement, index);
	else if (value.type == VALUE_TEXT)
		sqlite3_bind_text(statement, index, text_valid(value.bytes), -1, free);
	else
		sqlite3_bind_blob64(statement, index, value.bytes, (uint64_t)value.integer,
				    SQLITE_STATIC);
}

void store_run(struct store *store, const char *sql, const struct value *values, size_t count)
{
	sqlite3_stmt *statement = map_get(&store->statements, (uintptr_t)sql);
	if (!statement && !store->error) {
		check(store, store->database,
		      sqlite3_prepare_v2(store->database, sql, -1, &statement, NULL));
		map_set(&store->statements, (uintptr_t)sql, statement);
	}
	if (store->error)
		return;

	for (size_t i = 0; i < count; i++)
		bind(statement, (int)i + 1, values[i]);
	check(store, store->database, sqlite3_step(statement));
	sqlite3_reset(statement);
}

static char *insert_statement(const struct insertion *insertion, const struct cell *cells,
			      size_t columns, size_t rows)
{
	size_t size;
	char *sql;
	FILE *stream = memory_stream(&sql, &size);
	fprintf(stream, "%s INTO %s ", insertion->verb, insertion->table);
	for (size_t i = 0; i < columns; i++)
		fprintf(stream, "%s%s", i ? "," : "(", cells[i].column);
	for (size_t i = 0; i < columns * rows; i++)
		fprintf(stream, "%s?", !i ? ") VALUES (" : i % columns ? "," : "),(");
	fputc(')', stream);
	fclose(stream);
	return sql;
}

static struct batch *batch_for(struct store *store, const struct insertion *insertion,
			       const struct cell *cells, size_t columns)
{
	array_each(batch, store->batches)
		if (batch->insertion == insertion)
			return batch;
	struct batch fresh = {
		.insertion = insertion,
		.columns = columns,
		.insert_one = insert_statement(insertion, cells, columns, 1),
		.insert_all = insert_statement(insertion, cells, columns,
					       insertion->is_queued ? BATCH_ROWS : 1),
	};
	array_push(&store->batches, fresh);
	return &array_last(&store->batches);
}

void store_insert(struct store *store, const struct insertion *insertion, const struct cell *cells,
		  size_t count)
{
	struct batch *batch = batch_for(store, insertion, cells, count);
	struct value *values = array_extend(&batch->values, count);
	for (size_t i = 0; i < count; i++)
		values[i] = cells[i].value;
	if (insertion->is_queued && batch->values.count < count * BATCH_ROWS)
		return;
	store_run(store, batch->insert_all, batch->values.items, batch->values.count);
	array_clear(&batch->values);
}

void store_each(struct store *store, const char *sql,
		void (*handle)(void *context, const struct query_row *row), void *context)
{
	OWNED(sqlite3_finalize) sqlite3_stmt *query = NULL;
	int result = store->error ? SQLITE_OK
				  : sqlite3_prepare_v2(store->database, sql, -1, &query, NULL);
	OWNED_ARRAY struct query_row row = { 0 };
	while (query && (result = sqlite3_step(query)) == SQLITE_ROW) {
		row_fetch(&row, query);
		handle(context, &row);
	}
	check(store, store->database, result);
}

uint64_t store_size(const struct store *store)
{
	sqlite3_int64 size = 0;
	sqlite3_serialize(store->database, "main", &size, SQLITE_SERIALIZE_NOCOPY);
	return size > 0 ? (uint64_t)size : 0;
}

void store_resume(struct store *store, size_t string_count)
{
	forget_statements(store);
	store->earlier_strings = string_count;
}

const struct user *store_user(const struct store *store)
{
	return store->user;
}

struct value store_string(struct store *store, const char *text)
{
	if (!text)
		return store_id(0);

	size_t known = text_pool_count(store->strings),
	       id = text_pool_number(&store->strings, text) + 1;
	if (id > known)
		STORE_QUEUED(store, "string", { "id", INTEGER(store->earlier_strings + id) },
			     { "text", TEXT(text_pool_text(store->strings, id - 1)) });
	return INTEGER(store->earlier_strings + id);
}

void store_setting(struct store *store, const char *key, struct value value)
{
	STORE_REPLACING(store, "setting", { "key", TEXT(key) }, { "value", value });
}
