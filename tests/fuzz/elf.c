// The input is an ELF file, of which everything is read that a recording would need.
#include "fuzz.h"
#include "in_place.h"
#include "programs.h"
#include "symbols/demangle.h"
#include "symbols/symbol_table.h"
#include "unwind/cfi.h"
#include "unwind/guess.h"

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

	for (uint64_t i = 0; i < QUERY_COUNT; i++) {
		struct guess guesses[GUESS_LIMIT];
		uint64_t inside = code->size * i / QUERY_COUNT;
		assert(guess_rules(object, code->file_offset + inside, guesses) <= GUESS_LIMIT);
		free(demangle(symbol_table_find(symbols, code->address + inside) ?: ""));
	}
	read_lines(object);
}
