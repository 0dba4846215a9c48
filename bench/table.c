// Builds the whole unwind table of a file, and prints the bytes that it takes: table FILE
#include <stdio.h>

#include "base/memory.h"
#include "unwind/tables.h"

#define MEMORY_SIZE (64 << 20)

int main(int argc, char **argv)
{
	OWNED(object_release) struct object *object = NULL;
	if (argc != 2 || object_open(argv[1], &object))
		return 1;
	OWNED(free) uint64_t *cells = memory_zeroed(MEMORY_SIZE, 1);
	OWNED(free) struct unwind_rule *rules = memory_zeroed(TABLE_MAX_RULES, sizeof(*rules));
	OWNED(tables_destroy)
	struct tables *tables = tables_create(&(struct table_memory){
		.cells = cells, .cell_count = MEMORY_SIZE / sizeof(*cells), .rules = rules });

	struct unwind_rule rule;
	for (uint64_t offset = 0; offset < object_code_end(object); offset += TABLE_PAGE_SIZE)
		if (!tables_find(tables, object, offset, &rule))
			return 1;
	printf("%zu\n", tables_size(tables));
	return 0;
}
