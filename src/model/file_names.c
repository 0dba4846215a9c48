#include "model/file_names.h"

struct file_names file_names_open(struct object *object)
{
	object_load(object);
	return (struct file_names){ .object = object_hold(object) };
}

void file_names_close(struct file_names *names)
{
	file_names_drop_symbols(names);
	cfi_destroy(TAKE(names->cfi));
	object_release(TAKE(names->object));
}

const char *file_names_symbol(struct file_names *names, uint64_t address)
{
	names->symbols = names->symbols ?: symbol_table_create(names->object);
	return symbol_table_find(names->symbols, address);
}

bool file_names_function_start(struct file_names *names, uint64_t address, uint64_t *ret)
{
	uint64_t start, size;
	names->cfi = names->cfi ?: cfi_create(names->object);
	return cfi_function_range(names->cfi, address, &start, &size) &&
	       object_file_offset(names->object, start, ret);
}

void file_names_drop_symbols(struct file_names *names)
{
	symbol_table_destroy(TAKE(names->symbols));
}

size_t file_names_memory(const struct file_names *names)
{
	return (names->symbols ? symbol_table_memory(names->symbols) : 0) +
	       (names->cfi ? cfi_memory(names->cfi) : 0);
}
