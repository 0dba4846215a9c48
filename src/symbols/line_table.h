// Reads the line table of one compilation unit, in DWARF 2 to 5.
//
// The table is a program that makes rows, in sequences of rising addresses. libdw can run it, but
// then sorts the rows of all sequences together, so those of discarded code (discarded_code.h) can
// no longer be told from the others. This reader leaves such sequences out.
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"

struct line_row {
	uint64_t address;
	uint64_t file; // an index for dwarf_filesrc()
	uint32_t line;
	bool ends_prologue;
};

struct line_table {
	// The row holds from its address up to `end`. That may be no bytes at all.
	struct line_row row;
	uint64_t end;

	// The rest is private.
	struct cursor program, operand_counts;
	uint8_t instruction_size, line_range, first_special;
	int8_t line_base;
	struct line_row next, registers;
	bool is_in_sequence, is_discarded;
};

// Gives what comes before the first row of the unit `root`. `section` is .debug_line, or NULL.
struct line_table line_table_start(const Elf_Data *section, Dwarf_Die *root);

// Moves to the next row. Returns false at the end, or where the table is damaged.
bool line_table_next(struct line_table *table);
