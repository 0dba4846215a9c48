// The input is an ELF file, of which everything is read that a recording would need.
#include "fuzz.h"
#include "symbols/demangle.h"
#include "symbols/source_lines.h"
#include "symbols/symbol_table.h"
#include "unwind/cfi.h"
#include "unwind/guess.h"

#define QUERY_COUNT 24

static void read_lines(struct object *object, struct source_query_array queries)
{
	OWNED(source_lines_close) struct source_lines *lines = NULL;
	ember_error_destroy(source_lines_open(object, NULL, NULL, &lines));
	if (lines)
		source_lines_answer(lines, queries);
	array_each(query, queries) {
		array_each(line, query->lines) {
			check_text(line->function);
			check_text(line->file);
		}
		array_free(&query->lines);
	}
}

FUZZ_TARGET
{
	OWNED(object_release) struct object *object = object_of(input);
	if (!object->segments.count)
		return;
	OWNED(cfi_destroy) struct cfi *cfi = cfi_create(object);
	OWNED(symbol_table_destroy) struct symbol_table *symbols = symbol_table_create(object);
	const struct segment *code = &object->segments.items[0];
	struct row_check check = { code->address, code->address + code->size };
	cfi_rows(cfi, check.next, check.end,
		 &(struct row_sink){ .add = check_row, .context = &check });

	OWNED_ARRAY struct source_query_array queries = { 0 };
	for (uint64_t i = 0; i < QUERY_COUNT; i++) {
		struct guess guesses[GUESS_LIMIT];
		uint64_t inside = code->size * i / QUERY_COUNT;
		assert(guess_rules(object, code->file_offset + inside, guesses) <= GUESS_LIMIT);
		free(demangle(symbol_table_find(symbols, code->address + inside) ?: ""));
		array_push(&queries, (struct source_query){ .address = code->address + inside });
	}
	read_lines(object, queries);
}
