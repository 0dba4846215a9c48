#include <string.h>

#include "symbols/plt.h"

// The first stub, and those with a landing pad or a signature check, are longer than the rest.
size_t arch_plt_stride(size_t size)
{
	(void)size;
	return sizeof(uint32_t);
}

// A stub begins with `adrp x16, PAGE; ldr x17, [x16, OFFSET]`.
uint64_t arch_plt_slot(const uint8_t *stub, size_t size, uint64_t address)
{
	uint32_t words[2];
	if (size < sizeof(words))
		return 0;
	memcpy(words, stub, sizeof(words));
	if ((words[0] & 0x9f00001f) != 0x90000010 || (words[1] & 0xffc003ff) != 0xf9400211)
		return 0;

	const uint64_t sign = 1 << 20;
	uint64_t pages = (((words[0] >> 5 & 0x7ffff) << 2 | (words[0] >> 29 & 3)) ^ sign) - sign;
	return (((address >> 12) + pages) << 12) + (words[1] >> 10 & 0xfff) * sizeof(uint64_t);
}
