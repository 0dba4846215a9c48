// How unwind tables lie in the memory that user space writes and the BPF program reads.
//
// The memory is an array of 64-bit cells, each written whole:
//
//   cell 0          the epoch, which changes before any cell is reused
//   then            rules recovered for single addresses, as a direct-mapped cache
//   then, in the order they were needed:
//     directories   a cell for each 64 KiB page of a file: its first row and its row count
//     rows          two to a cell: the offset within the page, and the number of a rule
//
// Tables are indexed by file offset, so one serves every process, wherever it loads the file.
#pragma once

#include "unwind/rule.h"

#define TABLE_PAGE_BITS 16
#define TABLE_PAGE_SIZE (1U << TABLE_PAGE_BITS)
#define TABLE_MAX_RULES 16384
#define TABLE_MAX_FILES 8192

#define CELL_EPOCH 0
#define CELL_FIRST_RECOVERED 1
#define CELL_FIRST_FREE (CELL_FIRST_RECOVERED + TABLE_PAGE_SIZE)

// The rules that always have the same number.
#define RULE_NUMBER_NO_CFI 0
#define RULE_NUMBER_UNSUPPORTED 1
#define RULE_NUMBER_JIT 2
#define RULE_NUMBER_OF_RUNTIME 0xfffe // in BPF: the one that a runtime has just worked out
#define RULE_NUMBER_NOT_LOADED 0xffff

// Finds one file's table.
struct table_handle {
	uint32_t directory; // its first cell, or 0 if the file has no table
	union {
		uint32_t page_count;
		uint32_t outcome; // without a table: how a walk ends here
	};
	uint32_t interpreter; // the number of the interpreter in this file, or 0
};

SHARED_INLINE uint64_t directory_cell(uint32_t first_row, uint32_t row_count)
{
	return (uint64_t)row_count << 32 | first_row;
}

SHARED_INLINE uint32_t table_row(uint16_t offset_in_page, uint16_t rule_number)
{
	return (uint32_t)offset_in_page << 16 | rule_number;
}

// A flag in a row's rule number. The row begins with padding, which has no CFI, and its rule
// applies from the next multiple of 16. Most functions follow such padding, so this saves a tenth
// of the rows.
#define ROW_AFTER_PADDING 0x8000

SHARED_INLINE uint32_t padding_end(uint32_t offset)
{
	return (offset | 15) + 1;
}

// Addresses of one page never share a cell, so a hot function cannot evict itself.
SHARED_INLINE uint32_t recovered_index(uint32_t page_cell, uint16_t offset_in_page)
{
	return CELL_FIRST_RECOVERED + (uint16_t)(page_cell * 40503 + offset_in_page);
}

SHARED_INLINE uint64_t recovered_cell(uint32_t page_cell, uint16_t offset_in_page,
				      uint16_t rule_number)
{
	return (uint64_t)page_cell << 32 | table_row(offset_in_page, rule_number);
}
