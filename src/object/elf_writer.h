// Makes an ELF file in memory that has nothing but sections, for libdw to read.
#pragma once

#include "base/array.h"

// Neighbouring pieces that have the same name make up one section.
struct elf_piece {
	const char *section;
	const void *bytes;
	size_t size;
};
DEFINE_ARRAY(elf_piece_array, struct elf_piece);

// Returns a descriptor that the caller closes, or -1.
int elf_write_pieces(struct elf_piece_array pieces);
