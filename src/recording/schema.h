// The current format of a recording, as tables.sql and views.sql declare it.
//
// Those files are the only description of the format. This module gives their text to whoever
// makes a database, and their declarations, as structures, to whoever copies rows.
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "base/cleanup.h"

// The statements that make every table and view. The caller frees the text.
char *schema_sql(void);

// What follows the name in the statement that makes one table or view, such as "AS SELECT …". The
// caller frees the text.
char *schema_table_definition(const char *name);
char *schema_view_definition(const char *name);

// How the values of two rows with the same identity are combined.
enum combination {
	COMBINE_FIRST,
	COMBINE_LATEST,
	COMBINE_SUMMED,
	COMBINE_GREATEST,
};

#define NO_TABLE (-1)

struct schema_column {
	char *name;
	int references; // the position of a table, or NO_TABLE
	bool is_time, is_identity;
	enum combination combination;
};

struct schema_table {
	char *name;
	ARRAY(struct schema_column) columns;
	bool has_id; // as its first column
	bool has_identity;
};

struct schema {
	ARRAY(struct schema_table) tables; // each comes after those that it refers to
};

struct schema *schema_create(void);
void schema_destroy(struct schema *schema);
DEFINE_OWNED(struct schema *, schema_destroy)

// These give a position, or -1.
int schema_find_table(const struct schema *schema, const char *name);
int schema_find_column(const struct schema_table *table, const char *name);

// The caller frees these. The first gives "id, name, …", and the second a statement that takes
// every column of some rows as its parameters.
char *schema_column_names(const struct schema_table *table);
char *schema_insert_statement(const struct schema_table *table, size_t rows, const char *ending);
