// A recording's database while it is being written.
//
// It begins in memory, so that a start that fails leaves an earlier file alone. Once published it
// is a file in WAL mode, which a crash cannot damage, and once closed, a single file. Files are
// made with the rights of the user, since SQLite opens them by path.
//
// Writes report no errors: the first is kept, and the next commit returns it.
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "base/memory.h"
#include "base/user.h"
#include "recording/row.h"

struct store;

// Checks that `path` can be written. `user` may be NULL, and must outlive the store.
struct ember_error *store_create(const char *path, const struct user *user, struct store **ret);
// What a reader has found in a recording that is to be added to.
struct earlier_contents {
	int64_t version;
	size_t string_count;
};

// Opens a recording to add to it. One of an earlier format version is upgraded by the next commit.
struct ember_error *store_reopen(const char *path, const struct user *user,
				 struct earlier_contents contents, struct store **ret);
// One that has no path, and is never committed. Unless it may be large, it stays in memory.
struct ember_error *store_create_temporary(bool may_be_large, struct store **ret);
void store_destroy(struct store *store);
DEFINE_OWNED(struct store *, store_destroy)

// The first commit publishes the file.
struct ember_error *store_commit(struct store *store);
struct ember_error *store_close(struct store *store);

// Publishing can be undone between these two calls. If `is_kept` is false, the store goes back into
// memory, and any file that it replaced is restored.
void store_begin_trial(struct store *store);
struct ember_error *store_end_trial(struct store *store, bool is_kept);

// Where the file is, if it could not be at the path that was given; otherwise NULL.
const char *store_other_path(const struct store *store);

// For a temporary store: writes it to `path` in one step, and empties it, even if the write fails.
struct ember_error *store_save_and_empty(struct store *store, const char *path,
					 const struct user *user);
// The same, but gives its bytes, which the caller frees with sqlite3_free().
struct ember_error *store_take_and_empty(struct store *store, void **ret, size_t *ret_size);
// For a temporary store: hands its connection to the caller, read-only.
struct ember_error *store_take_database(struct store *store, sqlite3 **ret);

struct value {
	enum {
		VALUE_NULL,
		VALUE_INTEGER,
		VALUE_TEXT,
		VALUE_BLOB
	} type;
	int64_t integer; // or the size of a blob
	const char *bytes;
};

#define INTEGER(number) ((struct value){ .type = VALUE_INTEGER, .integer = (int64_t)(number) })
#define INTEGER_IF(condition, number) ((condition) ? INTEGER(number) : (struct value){ 0 })
#define BLOB(data, size) ((struct value){ VALUE_BLOB, (int64_t)(size), (data) })
// NULL stays NULL. Bytes that are not UTF-8 are escaped.
#define TEXT(string) ((struct value){ .type = VALUE_TEXT, .bytes = (string) })

// 0 stands for NULL.
static inline struct value store_id(uint64_t id)
{
	return INTEGER_IF(id, id);
}

// Runs `sql`, which must be a string literal, with the values for its parameters.
#define STORE(store, sql, ...)                                    \
	store_run(store, "" sql, (struct value[]){ __VA_ARGS__ }, \
		  COUNT_OF(((struct value[]){ __VA_ARGS__ })))
// `sql` must stay at its address for as long as the store lasts.
void store_run(struct store *store, const char *sql, const struct value *values, size_t count);

struct cell {
	const char *column;
	struct value value;
};

// One place in the code that adds rows, which always gives the same columns.
struct insertion {
	const char *verb, *table;
	bool is_queued;
};

#define STORE_CELLS(store, verb, table, is_queued, ...)                               \
	do {                                                                          \
		static const struct insertion insertion = { verb, table, is_queued }; \
		const struct cell cells[] = { __VA_ARGS__ };                          \
		store_insert(store, &insertion, cells, COUNT_OF(cells));              \
	} while (0)
void store_insert(struct store *store, const struct insertion *insertion, const struct cell *cells,
		  size_t count);

// Adds a row: STORE_ROW(store, "probe", { "id", INTEGER(1) }, { "name", TEXT("open") }). A column
// that is left out is NULL, or if it is the id, one more than the last.
#define STORE_ROW(store, table, ...) STORE_CELLS(store, "INSERT", table, false, __VA_ARGS__)
// The same, in place of any row that has its key.
#define STORE_REPLACING(store, table, ...) STORE_CELLS(store, "REPLACE", table, false, __VA_ARGS__)
// Adds a row by the next flush or commit. These go in many at a time, which is twice as fast, so
// any text must last until then, and the rows cannot be read or changed meanwhile.
#define STORE_QUEUED(store, table, ...) \
	STORE_CELLS(store, "INSERT OR FAIL", table, true, __VA_ARGS__)
void store_flush(struct store *store);

// Calls `handle` on each row of a query. That must not write to the store.
void store_each(struct store *store, const char *sql,
		void (*handle)(void *context, const struct query_row *row), void *context);

// In bytes.
uint64_t store_size(const struct store *store);

// Goes on after another writer has filled it, with SQL that is now gone and this many strings.
void store_resume(struct store *store, size_t string_count);

// The user whose rights it is written with, or NULL.
const struct user *store_user(const struct store *store);

// The id of `text` in the table of strings, or NULL for NULL.
struct value store_string(struct store *store, const char *text);

// Sets a value of the `info` view.
void store_setting(struct store *store, const char *key, struct value value);
