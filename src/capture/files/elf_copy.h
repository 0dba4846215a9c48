// A private copy of an ELF file in memory, which is filled in a piece at a time.
//
// The original may go at any moment, so the copy says which piece it wants next. Headers come
// first, then the parts in the order of `enum object_part`: the tables that every stack needs are
// often only a tenth of a file. What has not been copied is a hole, and takes no memory.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "object/object.h"

struct byte_range {
	uint64_t offset, size;
};

struct elf_copy;

// Returns NULL, with errno set, if there can be no such file.
struct elf_copy *elf_copy_create(uint64_t size);
struct elf_copy *elf_copy_hold(struct elf_copy *copy);
void elf_copy_release(struct elf_copy *copy);

int elf_copy_fd(const struct elf_copy *copy);

// elf_copy_resembles() says quickly whether both copies are complete and may be equal. For two such
// copies, elf_copy_is_twin() compares every byte. A build ID would not do: it does not cover
// symbols, and anyone can choose one.
bool elf_copy_resembles(const struct elf_copy *copy, const struct elf_copy *other);
bool elf_copy_is_twin(const struct elf_copy *copy, const struct elf_copy *other);

// The memory that it takes, divided among those that hold it.
uint64_t elf_copy_memory(const struct elf_copy *copy);

// How many bytes are still to be copied before the copy has `part`. Until the ELF headers have been
// read, this counts only the next header.
uint64_t elf_copy_missing(const struct elf_copy *copy, enum object_part part);

// The first range to copy from a file of `size` bytes: at most a megabyte. Reading a small file
// whole is quicker than coming back for each header.
struct byte_range elf_copy_first(uint64_t size);

// The next bytes that are wanted: at most `limit`, which must be a multiple of 64 KiB.
struct byte_range elf_copy_next(const struct elf_copy *copy, uint64_t limit);

// Stores the range that was asked for, or the beginning of it. Returns false, with errno set, on
// failure.
bool elf_copy_add(struct elf_copy *copy, struct byte_range range, const void *bytes);
