// Names the functions of an object. It merges every source of symbols listed below into one table,
// sorted by link-time address.
//
// Normally only the best name for each address is kept. Probes look functions up by name, so they
// use a table "with aliases", which keeps all the names.
#pragma once

#include "base/array.h"
#include "object/object.h"

// X(constant, description)
#define SYMBOL_SOURCES(X)                           \
	X(SYMBOLS_SYMTAB, ".symtab")                \
	X(SYMBOLS_DEBUG_FILE, "debug file")         \
	X(SYMBOLS_MINI_DEBUG_INFO, "MiniDebugInfo") \
	X(SYMBOLS_GO, "Go's table")                 \
	X(SYMBOLS_DYNSYM, ".dynsym")                \
	X(SYMBOLS_PLT, "PLT")

enum symbol_source {
#define X(constant, description) constant,
	SYMBOL_SOURCES(X)
#undef X
	// The number of sources.
	SYMBOL_SOURCE_COUNT,
};

struct symbol {
	uint64_t address;
	const char *name; // mangled, and perhaps with a version
	uint32_t size; // for a label, as far as its section goes
	bool is_label; // has no size of its own
	bool is_local, is_function;
	bool is_indirect; // an IFUNC
};
DEFINE_ARRAY(symbol_array, struct symbol);

struct symbol_table;

// Never fails: an object that cannot be read has no symbols.
struct symbol_table *symbol_table_create(struct object *object);
struct symbol_table *symbol_table_create_with_aliases(struct object *object);
void symbol_table_destroy(struct symbol_table *table);
DEFINE_OWNED(struct symbol_table *, symbol_table_destroy)

// Every symbol of a table with aliases, by address, and the best name for each first.
struct symbol_array symbol_table_all(const struct symbol_table *table);

// The address of the PLT stub that calls `name`, or 0. For a table with aliases.
uint64_t symbol_table_stub(const struct symbol_table *table, const char *name);

// These return the function that holds the link-time `address`, and its name, or NULL.
const struct symbol *symbol_table_symbol(const struct symbol_table *table, uint64_t address);
const char *symbol_table_find(const struct symbol_table *table, uint64_t address);

// How many function symbols came from `source`.
size_t symbol_table_count(const struct symbol_table *table, enum symbol_source source);

// About how many bytes the table holds.
size_t symbol_table_memory(const struct symbol_table *table);
