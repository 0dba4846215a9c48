// Reads a recording. It may be unfinished, still being written, damaged, or made to do harm, so
// every query has a budget of steps that grows with the file. Whatever the file's format version,
// queries see the current one (migration.h).
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/map.h"
#include "model/source.h"
#include "recording/format.h"
#include "recording/row.h"

struct reader;

struct ember_error *reader_open(const char *path, struct reader **ret);
// Takes over a connection, even if it fails. `path` is only for messages.
struct ember_error *reader_adopt(sqlite3 *database, const char *path, struct reader **ret);
void reader_close(struct reader *reader);
DEFINE_OWNED(struct reader *, reader_close)

// The read-only connection, for SQL that a user wrote.
sqlite3 *reader_database(struct reader *reader);

// The file's own format version.
int64_t reader_version(const struct reader *reader);

// The recording's sources of stacks, with the perf events first.
struct source_array reader_sources(const struct reader *reader);

// Reads every page, to find damage before any row is used.
struct ember_error *reader_check(struct reader *reader);

// Returns false for a row that makes no sense.
typedef bool row_handler(void *context, const struct query_row *row);

// Runs a query, and calls `handle` on each row.
struct ember_error *reader_each(struct reader *reader, const char *sql, row_handler *handle,
				void *context);

struct named_value {
	const char *key;
	char *text; // NULL for NULL
	int64_t value;
};
DEFINE_TEXT_MAP(named_value_map, struct named_value);

// The whole of the `counters` view.
struct named_value_map reader_counters(const struct reader *reader);

// These give 0 or NULL for what the recording does not have.
int64_t reader_counter(const struct reader *reader, const char *name);
int64_t reader_info_number(const struct reader *reader, const char *key);
const char *reader_info(const struct reader *reader, const char *key);
