// Finds the rule for an address. This is compiled into both the BPF program and the library; each
// defines `struct table_cells` and cell_read().
#pragma once

#include "unwind/layout.h"

struct table_cells;
static uint64_t cell_read(const struct table_cells *cells, uint32_t index);

SHARED_INLINE uint32_t row_read(const struct table_cells *cells, uint32_t index)
{
	return (uint32_t)(cell_read(cells, index / 2) >> index % 2 * 32);
}

// 1 if the row comes before `end` and is at most `limit`, or else 0. This has no branch, which
// would double the paths that the verifier explores at every turn of a search.
SHARED_INLINE uint32_t row_is_within(const struct table_cells *cells, uint32_t index, uint32_t end,
				     uint64_t limit)
{
	uint64_t past_last = (uint64_t)end - 1 - index;
	__asm__("" : "+r"(past_last));
	uint64_t is_outside = past_last >> 63;
	__asm__("" : "+r"(is_outside));
	// Cell 0 is always there to be read.
	uint64_t distance = limit - row_read(cells, index & (uint32_t)(is_outside - 1));
	__asm__("" : "+r"(distance));
	uint64_t is_beyond = distance >> 63 | is_outside;
	__asm__("" : "+r"(is_beyond));
	return (uint32_t)(1 - is_beyond);
}

// A number for this offset of this file that no other has, until the epoch changes. It is 0 if the
// table does not cover the offset.
SHARED_INLINE uint64_t table_place(struct table_handle table, uint64_t file_offset)
{
	return table.directory && file_offset >> TABLE_PAGE_BITS < table.page_count
		       ? ((uint64_t)table.directory << TABLE_PAGE_BITS) + file_offset
		       : 0;
}

// Returns the number of the rule at `file_offset`, or RULE_NUMBER_NOT_LOADED.
SHARED_INLINE uint16_t table_lookup(const struct table_cells *cells, struct table_handle table,
				    uint64_t file_offset)
{
	if (file_offset >> TABLE_PAGE_BITS >= table.page_count)
		return RULE_NUMBER_NO_CFI;

	uint32_t page_cell = table.directory + (uint32_t)(file_offset >> TABLE_PAGE_BITS);
	uint64_t page = cell_read(cells, page_cell);
	if (!page)
		return RULE_NUMBER_NOT_LOADED;

	// A page's first row is at offset 0. The search mostly waits for memory, so each turn reads
	// three rows at once, and keeps a quarter.
	uint16_t offset = (uint16_t)file_offset;
	uint64_t limit = table_row(offset, UINT16_MAX);
	uint32_t first = (uint32_t)page, count = (uint32_t)(page >> 32), end = first + count;
	for (int turn = 0; turn < TABLE_PAGE_BITS / 2 && count > 1; turn++) {
		count = (count + 3) / 4;
		first += count * (row_is_within(cells, first + count, end, limit) +
				  row_is_within(cells, first + 2 * count, end, limit) +
				  row_is_within(cells, first + 3 * count, end, limit));
	}

	uint32_t row = row_read(cells, first);
	bool is_padding = (row & ROW_AFTER_PADDING) && offset < padding_end(row >> 16);
	uint16_t number = is_padding ? RULE_NUMBER_NO_CFI : row & (ROW_AFTER_PADDING - 1);
	if (number != RULE_NUMBER_NO_CFI)
		return number;

	uint64_t recovered = cell_read(cells, recovered_index(page_cell, offset));
	bool is_ours = recovered >> 16 == recovered_cell(page_cell, offset, 0) >> 16;
	return is_ours ? (uint16_t)recovered : RULE_NUMBER_NO_CFI;
}
