// Memory for buffers of some megabytes that are filled at once, or read at random.
//
// Most of the cost of those is a page fault for every 4 KiB, and then a miss in the TLB for most
// reads. So they ask for huge pages, which many systems give only to those who ask.
#pragma once

#include <stdint.h>
#include <sys/mman.h>

#include "base/memory.h"

#define HUGE_PAGE_SIZE (UINT64_C(2) << 20)

// The bytes are not cleared. free() takes them back.
static inline void *large_memory(size_t size)
{
	void *memory;
	if (size < HUGE_PAGE_SIZE || posix_memalign(&memory, HUGE_PAGE_SIZE, size))
		return memory_resize(NULL, size);
	madvise(memory, size / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE, MADV_HUGEPAGE);
	return memory;
}
