// For a target whose input is full of offsets, as an ELF file or a process's memory is. libFuzzer
// often inserts or removes bytes, which would spoil all those after. With this it changes only a
// short stretch, and leaves the rest where it is.
#pragma once

#include <stdint.h>
#include <stdlib.h>

#define STRETCH_LIMIT 32

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t size_limit);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t size_limit, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t size_limit, unsigned seed)
{
	if (size <= STRETCH_LIMIT || rand_r(&seed) % 32 == 0)
		return LLVMFuzzerMutate(bytes, size, size_limit);
	size_t length = 1 + (size_t)rand_r(&seed) % STRETCH_LIMIT;
	LLVMFuzzerMutate(bytes + (size_t)rand_r(&seed) % (size - length + 1), length, length);
	return size;
}
