#include "unit.h"

#include <gnu/lib-names.h>

#include "unwind/cfi.h"
#include "unwind/lookup.h"
#include "unwind/tables.h"

struct table_cells {
	struct table_memory memory;
	struct tables *tables;
	unsigned evictions;
};

static uint64_t cell_read(const struct table_cells *cells, uint32_t index)
{
	return cells->memory.cells[index];
}

static void count_eviction(void *context)
{
	((struct table_cells *)context)->evictions++;
}

static void store_init(struct table_cells *store, size_t bytes)
{
	store->memory = (struct table_memory){
		memory_zeroed(bytes, 1), (uint32_t)(bytes / sizeof(uint64_t)),
		memory_zeroed(TABLE_MAX_RULES, sizeof(struct unwind_rule)), count_eviction, store
	};
	store->tables = tables_create(&store->memory);
}

static void store_deinit(struct table_cells *store)
{
	tables_destroy(store->tables);
	free(store->memory.cells);
	free(store->memory.rules);
}

static uint64_t random_code(const struct object *object, uint64_t *seed)
{
	return object->segments.items[0].file_offset +
	       random_below(seed, object->segments.items[0].size);
}

TEST(rules_are_the_same_across_evictions)
{
	CLEANUP(store_deinit) struct table_cells small = { 0 }, large = { 0 };
	store_init(&small, TABLE_MEMORY_MINIMUM);
	store_init(&large, 16 << 20);
	OWNED(object_release) struct object *reference = open_library("libcrypto.so.3");

	uint64_t seed = 1;
	for (uint64_t id = 1; id <= 12; id++) {
		OWNED(object_release) struct object *copy = open_library("libcrypto.so.3");
		copy->id = id;
		for (int i = 0; i < 300; i++) {
			struct unwind_rule expected, actual;
			uint64_t offset = random_code(copy, &seed);
			assert_true(tables_find(large.tables, reference, offset, &expected));
			assert_true(tables_find(small.tables, copy, offset, &actual));
			assert_memory_equal(&expected, &actual, sizeof(actual));
		}
	}
	assert_true(small.evictions >= 1);
	assert_int_equal(tables_eviction_count(small.tables), small.evictions);
	assert_int_equal(large.evictions, 0);
}

struct comparison {
	struct tables *tables;
	struct object *object;
	size_t rows;
};

static void compare_row(void *context, uint64_t address, const struct unwind_rule *expected)
{
	struct comparison *comparison = context;
	struct unwind_rule actual;
	uint64_t offset;
	assert_true(object_file_offset(comparison->object, address, &offset));
	assert_true(tables_find(comparison->tables, comparison->object, offset, &actual));
	assert_memory_equal(expected, &actual, sizeof(actual));
	comparison->rows++;
}

TEST(every_row_has_the_rule_of_its_cfi)
{
	CLEANUP(store_deinit) struct table_cells store = { 0 };
	store_init(&store, 16 << 20);
	OWNED(object_release) struct object *object = open_library(LIBC_SO);
	OWNED(cfi_destroy) struct cfi *cfi = cfi_create(object);
	struct comparison comparison = { store.tables, object, 0 };
	uint64_t start = object->segments.items[0].address;
	cfi_rows(cfi, start, start + object->segments.items[0].size,
		 &(struct row_sink){ .add = compare_row, .context = &comparison });
	assert_true(comparison.rows > 10000);
}

TEST(only_a_busy_object_is_built_ahead)
{
	CLEANUP(store_deinit) struct table_cells store = { 0 };
	store_init(&store, TABLE_MEMORY_MINIMUM);
	OWNED(object_release) struct object *object = open_library(LIBC_SO);
	struct unwind_rule rule;
	uint64_t start = object->segments.items[0].file_offset, last = object_code_end(object) - 1;

	tables_find(store.tables, object, start, &rule);
	assert_false(tables_work_ahead(store.tables));
	struct table_handle handle = tables_handle(store.tables, object);
	assert_int_equal(table_lookup(&store, handle, last), RULE_NUMBER_NOT_LOADED);

	for (uint64_t page = 1; page < 4; page++)
		tables_find(store.tables, object, start + page * TABLE_PAGE_SIZE, &rule);
	while (tables_work_ahead(store.tables))
		;
	assert_int_not_equal(table_lookup(&store, handle, last), RULE_NUMBER_NOT_LOADED);
	assert_int_equal(object->references, 1);
}

TEST(recovered_rule_holds_for_its_address_until_eviction)
{
	CLEANUP(store_deinit) struct table_cells store = { 0 };
	store_init(&store, TABLE_MEMORY_MINIMUM);
	OWNED(object_release) struct object *object = open_library(LIBC_SO);
	struct unwind_rule rule;
	uint64_t header = 1; // the ELF header, which no CFI describes

	tables_find(store.tables, object, header, &rule);
	tables_remember(store.tables, object, header, &(struct unwind_rule){ .kind = RULE_ROOT });
	tables_find(store.tables, object, header, &rule);
	assert_int_equal(rule.kind, RULE_ROOT);
	tables_find(store.tables, object, header + 1, &rule);
	assert_int_equal(rule.kind, RULE_NO_CFI);

	tables_evict(store.tables);
	tables_find(store.tables, object, header, &rule);
	assert_int_equal(rule.kind, RULE_NO_CFI);
}

RUN_TESTS(CASE(every_row_has_the_rule_of_its_cfi), CASE(rules_are_the_same_across_evictions),
	  CASE(only_a_busy_object_is_built_ahead),
	  CASE(recovered_rule_holds_for_its_address_until_eviction))
