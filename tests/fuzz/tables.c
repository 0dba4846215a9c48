// The input is a series of things done to the cache of unwind tables, in the least memory that it
// takes. Whatever has been built, kept or evicted, a rule must be the one that the CFI gives.
#include "unwind/tables.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

#include "fuzz.h"
#include "unwind/cfi.h"

struct library {
	struct object *object;
	struct cfi *cfi;
};

static const struct library *library_numbered(uint8_t number)
{
	static const char *const names[] = { LD_SO, LIBC_SO, LIBM_SO, "libsqlite3.so.0" };
	static struct library libraries[COUNT_OF(names)];
	struct library *library = &libraries[number % COUNT_OF(names)];
	struct link_map *map;
	if (!library->object) {
		dlinfo(dlopen(names[number % COUNT_OF(names)], RTLD_LAZY), RTLD_DI_LINKMAP, &map);
		assert(!object_open(map->l_name, &library->object));
		library->cfi = cfi_create(library->object);
	}
	// Under each number it is another file to the cache, so that they can fill it.
	library->object->id = number + 1U;
	return library;
}

static void keep_rule(void *context, uint64_t address __attribute__((unused)),
		      const struct unwind_rule *rule)
{
	*(struct unwind_rule *)context = *rule;
}

// A remembered rule says for which offset it was made.
static struct unwind_rule rule_remembered_at(uint64_t offset)
{
	return (struct unwind_rule){ .kind = RULE_STEP,
				     .recovered = true,
				     .cfa_offset = (int32_t)offset };
}

static void check_rule(struct tables *tables, const struct library *library, uint64_t offset)
{
	struct unwind_rule found, expected = { .kind = RULE_NO_CFI };
	uint64_t address;
	assert(tables_find(tables, library->object, offset, &found));
	if (object_address(library->object, offset, &address))
		cfi_rows(library->cfi, address, address + 1,
			 &(struct row_sink){ .add = keep_rule, .context = &expected });
	if (expected.kind == RULE_NO_CFI && found.recovered)
		expected = rule_remembered_at(offset);
	assert(memcmp(&found, &expected, sizeof(found)) == 0);
}

FUZZ_TARGET
{
	OWNED(free) uint64_t *cells = memory_zeroed(TABLE_MEMORY_MINIMUM, 1);
	OWNED(free) struct unwind_rule *rules = memory_zeroed(TABLE_MAX_RULES, sizeof(*rules));
	OWNED(tables_destroy)
	struct tables *tables = tables_create(
		&(struct table_memory){ .cells = cells,
					.cell_count = TABLE_MEMORY_MINIMUM / sizeof(*cells),
					.rules = rules });

	while (cursor_has_more(&input)) {
		uint8_t action = cursor_byte(&input);
		const struct library *library = library_numbered(cursor_byte(&input));
		uint64_t offset = cursor_unsigned(&input, 3) % (2 << 20);
		struct unwind_rule rule = rule_remembered_at(offset);
		if (action == 'e')
			tables_evict(tables);
		else if (action == 't')
			tables_trim(tables);
		else if (action == 'r')
			tables_remember(tables, library->object, offset, &rule);
		else if (action == 'w')
			for (uint64_t left = offset % 64; left && tables_work_ahead(tables); left--)
				;
		check_rule(tables, library, offset);
	}
}
