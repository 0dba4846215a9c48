#include <string.h>

#include "symbols/plt.h"

size_t arch_plt_stride(size_t size)
{
	return size;
}

// Linkers put different things first, but every stub has a `jmp *DISTANCE(%rip)`.
uint64_t arch_plt_slot(const uint8_t *stub, size_t size, uint64_t address)
{
	enum {
		OPCODE_SIZE = 2,
		JUMP_SIZE = 6
	};
	const uint8_t *jump =
		memmem(stub, size - (JUMP_SIZE - OPCODE_SIZE), "\xff\x25", OPCODE_SIZE);
	if (!jump)
		return 0;

	int32_t distance;
	memcpy(&distance, jump + OPCODE_SIZE, sizeof(distance));
	return address + (uint64_t)(jump - stub + JUMP_SIZE + distance);
}
