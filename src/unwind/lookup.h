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

	// A page's first row is at offset 0. The search has no branch on the rows, which would
	// double the paths that the verifier explores at every turn.
	uint16_t offset = (uint16_t)file_offset;
	uint64_t limit = table_row(offset, UINT16_MAX);
	uint32_t first = (uint32_t)page, count = (uint32_t)(page >> 32);
	for (int turn = 0; turn < TABLE_PAGE_BITS && count > 1; turn++) {
		uint32_t half = count / 2;
		uint64_t distance = limit - row_read(cells, first + half);
		__asm__("" : "+r"(distance));
		uint64_t is_beyond = distance >> 63;
		__asm__("" : "+r"(is_beyond));
		first += half & (uint32_t)(is_beyond - 1);
		count -= half;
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
