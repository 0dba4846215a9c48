// Moves its own code into other memory at the same address, as programs do for huge pages, and then
// runs there. It can be built as a program, or as a library that has main().
//
// huge_code WHAT MEMORY MILLISECONDS: WHAT is middle, start, end or whole, and MEMORY is private or
// shared.
#define _GNU_SOURCE
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "burn.h"

#ifdef __clang__
#define IN_ORDER
#else
#define IN_ORDER __attribute__((no_reorder))
#endif

// As much as the largest page, so that the functions between have pages to themselves.
#define PADDING(name)                                         \
	IN_ORDER __attribute__((used)) static void name(void) \
	{                                                     \
		__asm__(".skip 2 * 65536");                   \
	}

PADDING(before)

IN_ORDER FRAME static void burn(long milliseconds)
{
	SPIN(milliseconds);
}

IN_ORDER FRAME static void moved(long milliseconds)
{
	burn(milliseconds);
	NO_TAIL_CALL();
}

PADDING(after)

static uintptr_t start, end;

static int find_own_code(struct dl_phdr_info *file, size_t size, void *context)
{
	(void)size;
	(void)context;
	for (int i = 0; i < file->dlpi_phnum; i++) {
		start = file->dlpi_addr + file->dlpi_phdr[i].p_vaddr;
		end = start + file->dlpi_phdr[i].p_memsz;
		if (start <= (uintptr_t)burn && (uintptr_t)burn < end)
			return 1;
	}
	return 0;
}

int main(int count, char **arguments)
{
	if (count != 4)
		return 2;
	uintptr_t page = (uintptr_t)getpagesize();
	dl_iterate_phdr(find_own_code, NULL);
	start &= -page;
	end = (end + page - 1) & -page;
	if (!strcmp(arguments[1], "middle") || !strcmp(arguments[1], "end"))
		start = (uintptr_t)burn & -page;
	if (!strcmp(arguments[1], "middle") || !strcmp(arguments[1], "start"))
		end = ((uintptr_t)after + page) & -page;

	int kind = strcmp(arguments[2], "shared") ? MAP_PRIVATE : MAP_SHARED;
	size_t size = end - start;
	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, kind | MAP_ANONYMOUS, -1, 0);
	memcpy(copy, (void *)start, size);
	__builtin___clear_cache(copy, (char *)copy + size);
	if (mprotect(copy, size, PROT_READ | PROT_EXEC) ||
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == MAP_FAILED)
		return 1;
	moved(atol(arguments[3]));
	return 0;
}
