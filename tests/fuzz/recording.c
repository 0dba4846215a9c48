// The input chooses a command, and then damages a sound recording for it: its cells, through SQL,
// and its bytes.
#include <fcntl.h>
#include <sqlite3.h>

#include "commands.h"
#include "fuzz.h"
#include "recording/reader.h"

#define SOUND SOURCE_ROOT "tests/fixtures/version-1.ember"
#define SOUND_AND_NEWEST SOURCE_ROOT "tests/fixtures/version-2.ember"
#define DAMAGED "damaged.ember"
#define EDIT_LIMIT 24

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

static void write_damaged(struct cursor input)
{
	sqlite3 *sound, *copy;
	sqlite3_int64 size;
	sqlite3_open_v2(cursor_byte(&input) % 2 ? SOUND : SOUND_AND_NEWEST, &sound,
			SQLITE_OPEN_READONLY, NULL);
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
	CLEANUP(close_fd) int fd = open(DAMAGED, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	append_to(fd, (struct cursor){ image, image + size, false });
	sqlite3_close(copy);
}

FUZZ_TARGET
{
	static const struct {
		int (*run)(const struct command *command, int argc, char **argv);
		char *words[4];
	} uses[] = {
		{ command_report, { NULL } },
		{ command_report, { "--json" } },
		{ command_report, { "--tree" } },
		{ command_report, { "--subtree", "1", "--from", "10ms" } },
		{ command_export, { "-f", "folded", "--metric", "off-cpu" } },
		{ command_export, { "-f", "firefox", "--metric", "wakers" } },
		{ command_report, { "--metric", "wakers" } },
		{ command_export, { "-f", "svg" } },
		{ command_export, { "-f", "pprof" } },
		{ command_export, { "-f", "html" } },
		{ command_export, { "-f", "firefox" } },
		{ command_export, { "-f", "perfetto" } },
		{ command_diff, { SOUND } },
		{ command_diff, { SOUND, "--json" } },
	};
	size_t use = cursor_byte(&input) % COUNT_OF(uses);
	write_damaged(input);

	char *argv[3 + COUNT_OF(uses->words)] = { "fuzzed", DAMAGED };
	int argc = 2;
	for (size_t i = 0; i < COUNT_OF(uses->words) && uses[use].words[i]; i++)
		argv[argc++] = uses[use].words[i];
	optind = 0;
	int status = uses[use].run(&(struct command){ .name = "fuzzed" }, argc, argv);
	assert(status == 0 || status == 1);
}
