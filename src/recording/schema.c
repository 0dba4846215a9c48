#include "recording/schema.h"

#include "base/embed.h"
#include "base/memory.h"
#include "recording/format.h"

EMBED(tables_sql, "src/recording/tables.sql");
EMBED(views_sql, "src/recording/views.sql");

char *schema_sql(void)
{
	return string_format("%s%s", tables_sql, views_sql);
}

static char *definition(const char *sql, const char *kind, const char *name)
{
	OWNED(free) char *opening = string_format("\nCREATE %s %s ", kind, name);
	const char *start = strstr(sql, opening) + strlen(opening);
	return string_format("%.*s", (int)(strstr(start, ";\n") - start), start);
}

char *schema_table_definition(const char *name)
{
	return definition(tables_sql, "TABLE", name);
}

char *schema_view_definition(const char *name)
{
	return definition(views_sql, "VIEW", name);
}

int schema_find_table(const struct schema *schema, const char *name)
{
	array_each(table, schema->tables)
		if (strcmp(table->name, name) == 0)
			return (int)(table - schema->tables.items);
	return NO_TABLE;
}

int schema_find_column(const struct schema_table *table, const char *name)
{
	array_each(column, table->columns)
		if (strcmp(column->name, name) == 0)
			return (int)(column - table->columns.items);
	return -1;
}

char *schema_column_names(const struct schema_table *table)
{
	char *names = NULL;
	array_each(column, table->columns)
		string_append(&names, "%s%s", names ? ", " : "", column->name);
	return names;
}

char *schema_insert_statement(const struct schema_table *table, size_t rows, const char *ending)
{
	size_t size;
	char *sql;
	FILE *stream = memory_stream(&sql, &size);
	// With OR FAIL, SQLite need not keep a journal with which to undo half of the rows.
	fprintf(stream, "INSERT OR FAIL INTO %s VALUES ", table->name);
	for (size_t i = 0; i < table->columns.count * rows; i++)
		fprintf(stream, "%s?", !i ? "(" : i % table->columns.count ? "," : "),(");
	fprintf(stream, ") %s", ending);
	fclose(stream);
	return sql;
}

static const char columns_query[] =
	"SELECT t.name, c.name, c.type, coalesce(f.\"table\", '') "
	"FROM sqlite_schema t JOIN pragma_table_info(t.name) c "
	"LEFT JOIN pragma_foreign_key_list(t.name) f ON f.\"from\" = c.name "
	"WHERE t.type = 'table' ORDER BY t.rowid, c.cid";

static int add_column(void *context, int count, char **row, char **names)
{
	(void)count;
	(void)names;
	struct schema *schema = context;
	const char *table_name = row[0], *name = row[1], *type = row[2], *referenced = row[3];
	if (schema_find_table(schema, table_name) == NO_TABLE)
		array_push(&schema->tables,
			   (struct schema_table){ .name = string_copy(table_name),
						  .has_id = strcmp(name, "id") == 0 });
	struct schema_column column = {
		.name = string_copy(name),
		.references = schema_find_table(schema, referenced),
		.is_time = strstr(type, "TIME"),
		.is_identity = strstr(type, "IDENTITY"),
		.combination = strstr(type, "LATEST")	  ? COMBINE_LATEST
			       : strstr(type, "SUMMED")	  ? COMBINE_SUMMED
			       : strstr(type, "GREATEST") ? COMBINE_GREATEST
							  : COMBINE_FIRST,
	};
	struct schema_table *table = &array_last(&schema->tables);
	table->has_identity |= column.is_identity;
	array_push(&table->columns, column);
	return SQLITE_OK;
}

// SQLite parses the declarations. That can fail only for lack of memory.
struct schema *schema_create(void)
{
	struct schema *schema = NEW(struct schema);
	OWNED(sqlite3_close_v2) sqlite3 *database = NULL;
	if (sqlite3_open(":memory:", &database) != SQLITE_OK ||
	    sqlite3_exec(database, tables_sql, NULL, NULL, NULL) != SQLITE_OK ||
	    sqlite3_exec(database, columns_query, add_column, schema, NULL) != SQLITE_OK)
		abort();
	return schema;
}

void schema_destroy(struct schema *schema)
{
	if (!schema)
		return;
	array_each(table, schema->tables) {
		array_each(column, table->columns)
			free(column->name);
		array_free(&table->columns);
		free(table->name);
	}
	array_free(&schema->tables);
	free(schema);
}
