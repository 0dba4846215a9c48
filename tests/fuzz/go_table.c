// The input is an ELF file with Go's table.
#include "fuzz.h"
#include "symbols/go_lines.h"
#include "unwind/go_rules.h"

FUZZ_TARGET
{
	OWNED(object_release) struct object *object = object_of(input);
	OWNED(elf_end) Elf *elf = elf_open(object->fd);
	OWNED(go_table_destroy) struct go_table *table = go_table_create(elf);
	struct go_function function;
	for (size_t i = 0; go_table_function(table, i, &function); i++) {
		check_text(function.name);
		struct row_check check = { go_rules_start(&function), function.end };
		go_rules_make(table, &function, check.next, check.end,
			      &(struct row_sink){ .add = check_row, .context = &check });

		OWNED_ARRAY struct source_line_array lines =
			go_lines_find(table, function.start + (function.end - function.start) / 2);
		array_each(line, lines) {
			check_text(line->function);
			check_text(line->file);
		}
	}
}
