// The input chooses a command, and then damages a sound recording for it: its cells, through SQL,
// and its bytes.
#include <sqlite3.h>

#include "commands.h"
#include "fuzz.h"
#include "recording/reader.h"

#define DAMAGED "damaged.ember"
#define EDIT_LIMIT 24

// make-seeds puts these in the current folder.
static char *const sound_recordings[] = { "version-1.ember", "version-2.ember", "build.ember",
					  "diamond.ember",   "waits.ember",	"varied.ember" };

static const char *const values[] = {
	"NULL",
	"0",
	"1",
	"2",
	"3",
	"-1",
	"1e300",
	"0.5",
	"2147483647",
	"2147483648",
	"4294967295",
	"4294967296",
	"9223372036854775807",
	"-9223372036854775808",
	"1000000000000000000",
	"''",
	"'text'",
	"'[]'",
	"'[1,[null]]'",
	"'[\"\"]'",
	"'{\"a\":1}'",
	"x'ff00fe'",
	"'kernel'",
	"'interpreted'",
	"CAST(x'1b5bff' AS TEXT)",
	"printf('%.3000c', 'x')",
};

// Each is given a table, a column and a value.
static const char *const edits[] = {
	"UPDATE OR REPLACE %1$s SET %2$s = %3$s",
	"UPDATE OR REPLACE %1$s SET %2$s = %2$s + %3$s",
	"UPDATE OR REPLACE %1$s SET %2$s = %3$s WHERE %2$s = (SELECT max(%2$s) FROM %1$s)",
	"UPDATE OR REPLACE %1$s SET %2$s = %3$s WHERE %2$s = (SELECT min(%2$s) FROM %1$s)",
	"UPDATE OR REPLACE %1$s SET %2$s = -%2$s WHERE %2$s > %3$s",
	"DELETE FROM %1$s WHERE %2$s >= %3$s",
	"DELETE FROM %1$s WHERE %2$s = %3$s",
	"INSERT OR IGNORE INTO %1$s (%2$s) VALUES (%3$s)",
};

static int add_column(void *context, int count __attribute__((unused)), char **texts,
		      char **names __attribute__((unused)))
{
	ARRAY(char *) *columns = context;
	array_push(columns, string_copy(texts[0]));
	array_push(columns, string_copy(texts[1]));
	return 0;
}

static void edit_cells(sqlite3 *database, struct cursor *input)
{
	OWNED_ARRAY ARRAY(char *) columns = { 0 }; // a table, then one of its columns
	sqlite3_exec(database,
		     "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c"
		     " WHERE t.type = 'table'",
		     add_column, &columns, NULL);
	if (!columns.count)
		return;
	char **column = &columns.items[2 * (cursor_byte(input) % (columns.count / 2))];
	const char *edit = edits[cursor_byte(input) % COUNT_OF(edits)];
	uint8_t number = cursor_byte(input);
	OWNED(free)
	char *value = number < 128 ? string_copy(values[number % COUNT_OF(values)])
				   : string_format("%d", number - 128);
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	OWNED(free) char *sql = string_format(edit, column[0], column[1], value);
	sqlite3_exec(database, sql, NULL, NULL, NULL);
	array_each(name, columns)
		free(*name);
}

static void write_damaged(const char *path, struct cursor input)
{
	sqlite3 *sound, *copy;
	sqlite3_int64 size;
	int failure = sqlite3_open_v2(path, &sound, SQLITE_OPEN_READONLY, NULL);
	assert(!failure);
	sqlite3_open(":memory:", &copy);
	uint8_t *image = sqlite3_serialize(sound, "main", &size, 0);
	sqlite3_close(sound);
	sqlite3_deserialize(copy, "main", image, size, size,
			    SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE);

	for (int count = 0; count < EDIT_LIMIT && cursor_byte(&input) % 16; count++)
		edit_cells(copy, &input);
	image = sqlite3_serialize(copy, "main", &size, SQLITE_SERIALIZE_NOCOPY);
	for (int count = 0; count < EDIT_LIMIT && cursor_has_more(&input); count++) {
		uint64_t place = cursor_unsigned(&input, 3) % (uint64_t)size;
		image[place] = cursor_byte(&input);
	}
	write_file(DAMAGED, (struct cursor){ image, image + size, false });
	sqlite3_close(copy);
}

FUZZ_TARGET
{
	char *sound = sound_recordings[cursor_byte(&input) % COUNT_OF(sound_recordings)];
	struct {
		int (*run)(const struct command *command, int argc, char **argv);
		char *words[8];
	} uses[] = {
		{ command_report, { "report", DAMAGED } },
		{ command_report, { "report", DAMAGED, "--json" } },
		{ command_report, { "report", DAMAGED, "--markdown" } },
		{ command_report, { "report", DAMAGED, "--tree" } },
		{ command_report, { "report", DAMAGED, "--subtree", "1", "--from", "10ms" } },
		{ command_report, { "report", DAMAGED, "--what-if", "*=0.5" } },
		{ command_report, { "report", DAMAGED, "--metric", "wakers" } },
		{ command_report, { "report", DAMAGED, "--metric", "off-cpu", "--thread", "busy" } },
		{ command_report, { "report", DAMAGED, "--metric", "call-time" } },
		{ command_why, { "why", "/work/project/app", DAMAGED } },
		{ command_export, { "export", DAMAGED, "-f", "folded", "--metric", "off-cpu" } },
		{ command_export, { "export", DAMAGED, "-f", "firefox", "--metric", "wakers" } },
		{ command_export, { "export", DAMAGED, "-f", "svg" } },
		{ command_export, { "export", DAMAGED, "-f", "pprof" } },
		{ command_export, { "export", DAMAGED, "-f", "html" } },
		{ command_export, { "export", DAMAGED, "-f", "firefox" } },
		{ command_export, { "export", DAMAGED, "-f", "perfetto" } },
		{ command_diff, { "diff", DAMAGED, sound } },
		{ command_diff, { "diff", sound, DAMAGED, "--json" } },
		{ command_diff, { "diff", sound, DAMAGED, "-o", "damaged.html" } },
	}, *use = &uses[cursor_byte(&input) % COUNT_OF(uses)];
	write_damaged(sound, input);

	int argc = 0;
	while (use->words[argc])
		argc++;
	optind = 0;
	int status = use->run(&(struct command){ .name = "fuzzed" }, argc, use->words);
	assert(status == 0 || status == 1);
}
