// Tells the DWARF of code that the linker discarded from that of live code.
//
// A linker drops unused functions (--gc-sections) and repeated copies of inline ones, but keeps
// their DWARF, and gives it an address such as 0 or -1. The code of a PIE begins near 0, so the
// lines and inlined calls of a large discarded function seem to lie in live ones.
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

// Whether a linker could have given this address to a discarded section.
static inline bool address_is_discarded(uint64_t address)
{
	return address <= 1 || address >= UINT64_MAX - 1;
}

struct discarded_code;

// Reads what it needs of `elf` at once.
struct discarded_code *discarded_code_create(Elf *elf, Dwarf *dwarf);
void discarded_code_destroy(struct discarded_code *discarded);

// Whether a range of a function's entry is of discarded code.
bool discarded_code_has(struct discarded_code *discarded, uint64_t start, uint64_t end);
