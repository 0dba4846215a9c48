#include "recording/migration.h"

#include "base/memory.h"
#include "recording/format.h"
#include "recording/schema.h"

// A table or view that differs from the old version's.
struct change {
	const char *name;
	bool is_new;
	const char *query; // of a table: its rows, with its columns in their order
};

struct migration {
	const struct change *tables, *views; // each list ends with an empty item
};

#define SETTING(key) "(SELECT value FROM main.setting WHERE key = '" key "')"

// Version 1 had at most one event, which its settings described.
static const struct change tables_since_1[] = {
	// clang-format off
	{ .name = "source", .is_new = true, .query =
	  "SELECT 1 AS id, name, iif(is_clock, 'clock', 'counter') AS kind,"
	  "  iif(is_clock, 'nanoseconds', 'count') AS unit, " SETTING("frequency") " AS frequency, "
	     SETTING("period") " AS period "
	  "FROM (SELECT value AS name, value LIKE 'cpu-clock%' AS is_clock FROM main.setting"
	  "  WHERE key = 'event' AND value IS NOT NULL) "
	  "UNION ALL "
	  "SELECT 1 + (" SETTING("event") " IS NOT NULL), 'off-cpu', 'waits', 'nanoseconds', NULL, NULL "
	  "WHERE " SETTING("off_cpu") },
	{ .name = "cpu_quota", .is_new = true, .query =
	  "SELECT 0 AS id, 0 AS parent_id, 0 AS cgroup_inode, 0 AS quota_ns, 0 AS period_ns WHERE 0" },
	{ .name = "process", .query =
	  "SELECT *, NULL AS throttled_ns, NULL AS cpu_quota_id, NULL AS title_id FROM main.process" },
	{ .name = "thread", .query = "SELECT *, NULL AS throttled_ns FROM main.thread" },
	{ .name = "sample", .query =
	  "SELECT id, time_ns, thread_id, program_id, stack_id, cpu, weight, outcome_id, in_kernel,"
	  "  recovered, 1 AS source_id FROM main.sample" },
	{ .name = "wait", .query =
	  "SELECT id, start_ns, duration_ns, weight_ns, thread_id, program_id, stack_id, outcome_id,"
	  "  still_open, NULL AS reason, NULL AS waker_kind, NULL AS waker_thread_id,"
	  "  NULL AS waker_program_id, NULL AS waker_stack_id, NULL AS waker_outcome_id "
	  "FROM main.wait" },
	{ .name = "file", .is_new = true, .query =
	  "SELECT 0 AS id, 0 AS path_id, 0 AS device, 0 AS inode, 0 AS generation, 0 AS size,"
	  "  0 AS mtime_unix_ns WHERE 0" },
	{ .name = "file_access", .is_new = true, .query =
	  "SELECT 0 AS thread_id, 0 AS time_ns, 0 AS kind, 0 AS file_id, 0 AS from_path_id WHERE 0" },
	{ .name = "stop_signal", .is_new = true, .query =
	  "SELECT 0 AS thread_id, 0 AS time_ns, 0 AS signal WHERE 0" },
	{ .name = "memory_reading", .is_new = true, .query =
	  "SELECT 0 AS thread_id, 0 AS time_ns, 0 AS anonymous_bytes, 0 AS file_bytes WHERE 0" },
	// clang-format on
	{ 0 },
};

static const struct change views_since_1[] = {
	{ .name = "sources", .is_new = true },
	{ .name = "file_accesses", .is_new = true },
	{ .name = "stop_signals", .is_new = true },
	{ .name = "memory_readings", .is_new = true },
	{ .name = "cpu_quotas", .is_new = true },
	{ .name = "triggers", .is_new = true },
	{ .name = "processes" },
	{ .name = "threads" },
	{ .name = "samples" },
	{ .name = "stack_frames" },
	{ .name = "waits" },
	{ .name = "subtrees" },
	{ 0 },
};

// Each leads straight to the current version.
static const struct migration migrations[RECORDING_FORMAT_VERSION] = {
	[1] = { tables_since_1, views_since_1 },
};

static void append_views(char **sql, const struct change *views, const char *database)
{
	for (const struct change *view = views; view->name; view++) {
		OWNED(free) char *definition = schema_view_definition(view->name);
		string_append(sql, "CREATE VIEW %s.%s %s;", database, view->name, definition);
	}
}

char *migration_for_reading(int64_t version)
{
	if (version == RECORDING_FORMAT_VERSION)
		return NULL;
	char *sql = NULL;
	for (const struct change *table = migrations[version].tables; table->name; table++)
		string_append(&sql, "CREATE VIEW temp.%s AS %s;", table->name, table->query);
	append_views(&sql, migrations[version].views, "temp");
	return sql;
}

const char *migration_table(int64_t version, size_t index)
{
	return version == RECORDING_FORMAT_VERSION ? NULL : migrations[version].tables[index].name;
}

char *migration_for_writing(int64_t version)
{
	if (version == RECORDING_FORMAT_VERSION)
		return NULL;
	const struct migration *migration = &migrations[version];
	// Otherwise SQLite would refuse to rename a table while a view lacks it.
	char *sql = string_copy("PRAGMA legacy_alter_table = ON;");
	for (const struct change *table = migration->tables; table->name; table++) {
		OWNED(free) char *definition = schema_table_definition(table->name);
		string_append(&sql, "CREATE TABLE migrated_%s %s; INSERT INTO migrated_%s %s;",
			      table->name, definition, table->name, table->query);
	}
	for (const struct change *table = migration->tables; table->name; table++) {
		if (!table->is_new)
			string_append(&sql, "DROP TABLE %s;", table->name);
		string_append(&sql, "ALTER TABLE migrated_%s RENAME TO %s;", table->name,
			      table->name);
	}
	for (const struct change *view = migration->views; view->name; view++)
		if (!view->is_new)
			string_append(&sql, "DROP VIEW %s;", view->name);
	append_views(&sql, migration->views, "main");
	string_append(&sql, "PRAGMA user_version = %d;", RECORDING_FORMAT_VERSION);
	return sql;
}
