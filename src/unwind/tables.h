// The unwind tables of all objects, in one block of memory of fixed size (see layout.h).
//
// A table is built a page at a time, as walks need it, and in full once its object proves busy.
// When the memory runs out every table is evicted, and the pages still in use come straight back.
#pragma once

#include "object/object.h"
#include "unwind/layout.h"

struct table_memory {
	uint64_t *cells;
	uint32_t cell_count;
	struct unwind_rule *rules; // TABLE_MAX_RULES of them
	// Must make every handle unreachable for other readers of the memory. May be NULL.
	void (*on_eviction)(void *context);
	void *context;
};

// The least memory that holds the largest directory and the fullest page.
#define TABLE_MEMORY_MINIMUM (2U << 20)

struct tables;

// The memory must be zeroed, and outlive the tables.
struct tables *tables_create(const struct table_memory *memory);
void tables_destroy(struct tables *tables);
DEFINE_OWNED(struct tables *, tables_destroy)

// Valid until the next eviction. Has no directory if the object cannot be read.
struct table_handle tables_handle(struct tables *tables, struct object *object);

// Finds the rule at `file_offset`. Returns false if the object cannot be read.
bool tables_find(struct tables *tables, struct object *object, uint64_t file_offset,
		 struct unwind_rule *ret);

// Keeps a rule for one address that has no CFI.
void tables_remember(struct tables *tables, struct object *object, uint64_t file_offset,
		     const struct unwind_rule *rule);

// Builds a page of a busy object ahead of need. Returns false if there is none left to build.
bool tables_work_ahead(struct tables *tables);

void tables_evict(struct tables *tables);
uint64_t tables_eviction_count(const struct tables *tables);

// The bytes of directories, rows and rules that are in use.
size_t tables_size(const struct tables *tables);

// Frees the CFI, and releases the object, of every table that is not being built ahead.
void tables_trim(struct tables *tables);
