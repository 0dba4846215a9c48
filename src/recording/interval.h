// One of the agent's intervals in memory: every table of the schema, as columns of numbers.
//
// It is the form that a recording and a pack (pack.h) have in common, and the one in which an
// interval is cut to a period and merged with others. A text is a number in a pool, and so is a
// blob, spelt in hexadecimal.
#pragma once

#include "base/text_pool.h"
#include "recording/reader.h"
#include "recording/schema.h"
#include "recording/store.h"

// A cell takes nine bytes. The busiest intervals that we have seen have a few million.
#define INTERVAL_CELL_LIMIT (1 << 27)

struct interval_column {
	ARRAY(int64_t) numbers; // 0 for NULL
	struct byte_array types; // VALUE_NULL and its like
};

struct interval_table {
	const struct schema_table *schema;
	size_t rows;
	ARRAY(struct interval_column) columns;
};

struct interval {
	struct schema *schema;
	ARRAY(struct interval_table) tables; // in the schema's order
	struct text_pool *texts; // grows with each load, until its owner empties it
};

struct interval *interval_create(void);
void interval_destroy(struct interval *interval);
DEFINE_OWNED(struct interval *, interval_destroy)

// Replaces the rows with those of the recording at `path`.
struct ember_error *interval_load(struct interval *interval, const char *path);
// The same for one that is open. `path` is only for messages.
struct ember_error *interval_read(struct interval *interval, struct reader *reader,
				  const char *path);

// Whether ids count up from 1, and every cell that refers to a row or a text finds it. All other
// code relies on that.
bool interval_is_sound(const struct interval *interval);

// Leaves any new rows unset.
void interval_table_resize(struct interval_table *table, size_t rows);

// The table and the column must be in the schema.
struct interval_table *interval_table(const struct interval *interval, const char *name);
struct interval_column *interval_column(const struct interval_table *table, const char *name);

// Where a number of the `info` view is kept, or NULL if there is none.
int64_t *interval_find_setting(const struct interval *interval, const char *key);
// That number, or 0, brought within a range.
int64_t interval_setting(const struct interval *interval, const char *key, int64_t most);

// These are limited so that their sum cannot overflow.
static inline int64_t interval_start_ns(const struct interval *interval)
{
	return interval_setting(interval, "start_unix_ns", INT64_MAX / 2);
}

static inline int64_t interval_duration_ns(const struct interval *interval)
{
	return interval_setting(interval, "duration_ns", ROW_NUMBER_LIMIT);
}

// A cell as the store takes it. The memory of a blob is added to `allocations`.
struct value interval_value(const struct interval *interval, const struct interval_column *column,
			    size_t row, struct string_array *allocations);

// Makes it a recording again, in memory, with the same rows. `name` stands for it in messages.
struct ember_error *interval_open(const struct interval *interval, const char *name,
				  struct reader **ret);
