#include "unwind/tables.h"

#include "base/memory.h"
#include "unwind/arch.h"
#include "unwind/cfi.h"
#include "unwind/lookup.h"

// An object that has missed this many pages gets the rest of them built ahead.
#define MISSES_OF_BUSY_OBJECT 3
// Rules that one page may add. Real pages have a few hundred.
#define RULES_PER_PAGE_LIMIT 2048
#define RECENT_RULES 4096
#define RULE_WORDS (sizeof(struct unwind_rule) / sizeof(uint64_t))
_Static_assert(sizeof(struct unwind_rule) % sizeof(uint64_t) == 0, "a rule is whole words");

struct table {
	uint64_t key; // the object's id
	struct table_handle handle;
	unsigned misses;
};

// An object whose pages are being built.
struct source {
	struct object *object;
	struct cfi *cfi;
	uint32_t next_page; // to be built ahead
	bool is_busy;
};

struct table_cells {
	struct table_memory memory;
};

struct tables {
	struct table_cells shared;
	uint32_t cells_used;
	MAP(struct table) by_object;
	ARRAY(struct source) sources; // oldest first
	MAP(struct { struct unwind_rule key; }) rules; // a rule's position here is its number
	// A binary repeats few rules, so most are found here without the cost of a strong hash.
	uint16_t recent_rules[RECENT_RULES];
	// A cache in front of that one, for a rule that differs from the previous row's only in its
	// CFA offset. It needs no hash of the rule.
	struct move {
		uint16_t from, to;
		int32_t cfa_offset;
	} recent_moves[RECENT_RULES];
};

static uint64_t cell_read(const struct table_cells *cells, uint32_t index)
{
	return cells->memory.cells[index];
}

// A release store, so that BPF sees the rows before the cell that points to them.
static void cell_publish(struct tables *tables, uint32_t index, uint64_t value)
{
	__atomic_store_n(&tables->shared.memory.cells[index], value, __ATOMIC_RELEASE);
}

// Every row's rule is hashed and compared. Doing that on independent words lets the processor work
// on several at once.
static uint64_t rule_word(const struct unwind_rule *rule, size_t index)
{
	uint64_t word;
	memcpy(&word, (const char *)rule + index * sizeof(word), sizeof(word));
	return word;
}

static uint16_t *recent_rule(struct tables *tables, const struct unwind_rule *rule)
{
	const uint64_t golden = 0x9e3779b97f4a7c15;
	uint64_t hash = 0, factor = 1;
#pragma GCC unroll 16
	for (size_t i = 0; i < RULE_WORDS; i++)
		hash += rule_word(rule, i) * (factor *= golden);
	return &tables->recent_rules[(hash >> 48) % RECENT_RULES];
}

static bool rules_are_equal(const struct unwind_rule *a, const struct unwind_rule *b)
{
	uint64_t difference = 0;
#pragma GCC unroll 16
	for (size_t i = 0; i < RULE_WORDS; i++)
		difference |= rule_word(a, i) ^ rule_word(b, i);
	return !difference;
}

static uint16_t rule_number(struct tables *tables, const struct unwind_rule *rule)
{
	uint16_t *recent = recent_rule(tables, rule);
	if (*recent < tables->rules.count &&
	    rules_are_equal(&tables->rules.items[*recent].key, rule))
		return *recent;

	ptrdiff_t number = map_position(&tables->rules, *rule);
	if (number < 0) {
		number = (ptrdiff_t)tables->rules.count;
		if (number == TABLE_MAX_RULES)
			return RULE_NUMBER_UNSUPPORTED;
		tables->shared.memory.rules[number] = *rule;
		map_obtain(&tables->rules, *rule);
	}
	return *recent = (uint16_t)number;
}

static void start_empty(struct tables *tables)
{
	tables->cells_used = CELL_FIRST_FREE;
	rule_number(tables, &(struct unwind_rule){ .kind = RULE_NO_CFI });
	rule_number(tables, &(struct unwind_rule){ .kind = RULE_UNSUPPORTED });
	struct unwind_rule jit = rule_of_generated_code(QUIRK_JIT);
	rule_number(tables, &jit);
}

struct tables *tables_create(const struct table_memory *memory)
{
	struct tables *tables = NEW(struct tables);
	tables->shared.memory = *memory;
	start_empty(tables);
	return tables;
}

static void source_remove(struct tables *tables, size_t index)
{
	cfi_destroy(tables->sources.items[index].cfi);
	object_release(tables->sources.items[index].object);
	array_remove(&tables->sources, index);
}

void tables_destroy(struct tables *tables)
{
	if (!tables)
		return;
	while (tables->sources.count)
		source_remove(tables, 0);
	array_free(&tables->sources);
	map_free(&tables->by_object);
	map_free(&tables->rules);
	free(tables);
}

void tables_trim(struct tables *tables)
{
	for (size_t i = tables->sources.count; i-- > 0;)
		if (!tables->sources.items[i].is_busy)
			source_remove(tables, i);
}

uint64_t tables_eviction_count(const struct tables *tables)
{
	return cell_read(&tables->shared, CELL_EPOCH);
}

size_t tables_size(const struct tables *tables)
{
	return (tables->cells_used - CELL_FIRST_FREE) * sizeof(uint64_t) +
	       tables->rules.count * sizeof(struct unwind_rule);
}

void tables_evict(struct tables *tables)
{
	const struct table_memory *memory = &tables->shared.memory;
	if (memory->on_eviction)
		memory->on_eviction(memory->context);
	// A walk that began before this sees the epoch change. One that begins after finds no
	// handle.
	__atomic_add_fetch(&memory->cells[CELL_EPOCH], 1, __ATOMIC_SEQ_CST);

	memset(memory->cells + CELL_FIRST_RECOVERED, 0, TABLE_PAGE_SIZE * sizeof(uint64_t));
	map_free(&tables->by_object);
	map_free(&tables->rules);
	memset(tables->recent_moves, 0, sizeof(tables->recent_moves));
	array_each(source, tables->sources)
		source->is_busy = false;
	start_empty(tables);
}

// CFI takes more memory than the rows made from it, so it has a budget of the same size.
static struct source *source_get(struct tables *tables, struct object *object)
{
	size_t used = 0;
	array_each(source, tables->sources) {
		if (source->object == object)
			return source;
		used += cfi_memory(source->cfi);
	}
	while (used > tables->shared.memory.cell_count * sizeof(uint64_t)) {
		used -= cfi_memory(tables->sources.items[0].cfi);
		source_remove(tables, 0);
	}
	struct source source = { .object = object_hold(object), .cfi = cfi_create(object) };
	array_push(&tables->sources, source);
	return &array_last(&tables->sources);
}

// Whether a directory of `cells` and then any page would fit.
static bool has_room(const struct tables *tables, uint32_t cells)
{
	return tables->cells_used + cells + TABLE_PAGE_SIZE / 2 <=
		       tables->shared.memory.cell_count &&
	       tables->rules.count + RULES_PER_PAGE_LIMIT <= TABLE_MAX_RULES;
}

static struct table *table_get(struct tables *tables, struct object *object)
{
	struct table *table = map_find(&tables->by_object, object->id);
	if (table || object->problem || object->machine != arch_elf_machine)
		return table;

	uint32_t pages =
		(uint32_t)((object_code_end(object) + TABLE_PAGE_SIZE - 1) / TABLE_PAGE_SIZE);
	if (!has_room(tables, pages))
		tables_evict(tables);
	struct table fresh = { .key = object->id,
			       .handle = { .directory = tables->cells_used, .page_count = pages } };
	memset(tables->shared.memory.cells + tables->cells_used, 0, pages * sizeof(uint64_t));
	tables->cells_used += pages;
	return map_put(&tables->by_object, fresh);
}

struct table_handle tables_handle(struct tables *tables, struct object *object)
{
	const struct table *table = table_get(tables, object);
	return table ? table->handle : (struct table_handle){ 0 };
}

struct page_builder {
	struct tables *tables;
	uint64_t page_address; // the link-time address that the page's first byte would have
	uint32_t *rows;
	uint32_t count;
	uint16_t last_number;
};

static void page_add(struct page_builder *page, uint64_t offset, uint16_t number)
{
	// Segments that overlap in the file could go backwards.
	if (page->count && offset < page->rows[page->count - 1] >> 16)
		return;
	if (page->count && offset == page->rows[page->count - 1] >> 16)
		page->count--;
	if (offset < TABLE_PAGE_SIZE &&
	    (!page->count || (uint16_t)page->rows[page->count - 1] != number))
		page->rows[page->count++] = table_row((uint16_t)offset, number);
}

static void page_add_row(void *context, uint64_t address, const struct unwind_rule *rule)
{
	struct page_builder *page = context;
	page->last_number = rule_number(page->tables, rule);
	page_add(page, address - page->page_address, page->last_number);
}

static void page_add_moved_row(void *context, uint64_t address, const struct unwind_rule *rule)
{
	struct page_builder *page = context;
	uint16_t from = page->last_number;
	struct move *move =
		&page->tables->recent_moves[(from * 61U + (uint32_t)rule->cfa_offset / 8) %
					    RECENT_RULES];
	if (move->from != from || from == RULE_NUMBER_UNSUPPORTED ||
	    move->cfa_offset != rule->cfa_offset)
		*move = (struct move){ from, rule_number(page->tables, rule), rule->cfa_offset };
	page->last_number = move->to;
	page_add(page, address - page->page_address, move->to);
}

static void page_fold_padding(struct page_builder *page)
{
	uint32_t *rows = page->rows, kept = 0;
	for (uint32_t i = 0; i < page->count; i++) {
		uint32_t row = rows[i];
		if ((uint16_t)row == RULE_NUMBER_NO_CFI && i + 1 < page->count &&
		    rows[i + 1] >> 16 == padding_end(row >> 16))
			row |= ROW_AFTER_PADDING | (uint16_t)rows[++i];
		rows[kept++] = row;
	}
	page->count = kept;
}

static void page_build(struct tables *tables, const struct source *source,
		       struct table_handle handle, uint32_t index)
{
	struct page_builder page = {
		.tables = tables,
		.rows = (uint32_t *)(tables->shared.memory.cells + tables->cells_used),
	};
	uint64_t page_start = (uint64_t)index * TABLE_PAGE_SIZE,
		 page_end = page_start + TABLE_PAGE_SIZE;

	page_add(&page, 0, RULE_NUMBER_NO_CFI);
	array_each(segment, source->object->segments) {
		uint64_t start = segment->file_offset, end = start + segment->size;
		uint64_t bias = segment->address - segment->file_offset;
		start = start > page_start ? start : page_start;
		end = end < page_end ? end : page_end;
		if (start >= end)
			continue;
		page.page_address = page_start + bias;
		cfi_rows(source->cfi, start + bias, end + bias,
			 &(struct row_sink){ page_add_row, &page, page_add_moved_row });
		page_add(&page, end - page_start, RULE_NUMBER_NO_CFI);
	}

	page_fold_padding(&page);
	cell_publish(tables, handle.directory + index,
		     directory_cell(2 * tables->cells_used, page.count));
	tables->cells_used += (page.count + 1) / 2;
}

bool tables_find(struct tables *tables, struct object *object, uint64_t file_offset,
		 struct unwind_rule *ret)
{
	struct table *table = table_get(tables, object);
	if (!table)
		return false;

	uint16_t number = table_lookup(&tables->shared, table->handle, file_offset);
	if (number == RULE_NUMBER_NOT_LOADED) {
		struct source *source = source_get(tables, object);
		if (object->problem)
			return false;
		if (!has_room(tables, 0)) {
			tables_evict(tables);
			table = table_get(tables, object);
		}
		page_build(tables, source, table->handle,
			   (uint32_t)(file_offset >> TABLE_PAGE_BITS));
		if (++table->misses >= MISSES_OF_BUSY_OBJECT && !source->is_busy) {
			source->is_busy = true;
			source->next_page = 0;
		}
		number = table_lookup(&tables->shared, table->handle, file_offset);
	}
	*ret = tables->shared.memory.rules[number];
	return true;
}

void tables_remember(struct tables *tables, struct object *object, uint64_t file_offset,
		     const struct unwind_rule *rule)
{
	const struct table *table = map_find(&tables->by_object, object->id);
	if (!table || file_offset >> TABLE_PAGE_BITS >= table->handle.page_count ||
	    !has_room(tables, 0))
		return;

	uint32_t page_cell = table->handle.directory + (uint32_t)(file_offset >> TABLE_PAGE_BITS);
	uint16_t offset = (uint16_t)file_offset;
	cell_publish(tables, recovered_index(page_cell, offset),
		     recovered_cell(page_cell, offset, rule_number(tables, rule)));
}

bool tables_work_ahead(struct tables *tables)
{
	// The last quarter is kept for pages that a walk needs, so building ahead never causes an
	// eviction.
	bool may_guess = has_room(tables, tables->shared.memory.cell_count / 4) &&
			 tables->rules.count < TABLE_MAX_RULES / 4 * 3;

	array_each(source, tables->sources) {
		if (!source->is_busy)
			continue;
		struct table_handle handle =
			map_entry(&tables->by_object, source->object->id).handle;
		while (source->next_page < handle.page_count &&
		       cell_read(&tables->shared, handle.directory + source->next_page))
			source->next_page++;

		if (source->next_page == handle.page_count)
			source_remove(tables, (size_t)(source - tables->sources.items));
		else if (may_guess)
			page_build(tables, source, handle, source->next_page);
		else
			source->is_busy = false;
		return true;
	}
	return false;
}
