// Finds what each stub of a procedure linkage table calls, since no symbol says.
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "object/elf.h"

struct plt_entry {
	uint64_t address;
	uint32_t size;
	const char *name; // owned by the Elf; NULL for an IFUNC of the same file
	uint64_t resolver; // the address of that IFUNC
};
DEFINE_ARRAY(plt_entry_array, struct plt_entry);

struct plt_entry_array plt_entries(Elf *elf);

// Each architecture provides these: how far apart to look for stubs of `size` bytes, and the
// address of the GOT slot that a stub jumps through, or 0.
size_t arch_plt_stride(size_t size);
uint64_t arch_plt_slot(const uint8_t *stub, size_t size, uint64_t address);
