// Small helpers over libelf, for sections, dynamic symbols and build IDs. A file may be damaged or
// hostile, so sizes are limited, and what cannot be read gives NULL or 0.
//
// Files are read, never mapped: a mapped file that someone truncates would kill us with SIGBUS.
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "base/error.h"

// No section is read, or decompressed, if it is larger than this.
#define SECTION_SIZE_LIMIT (1ULL << 30)
#define BUILD_ID_SIZE_LIMIT 64

DEFINE_OWNED(Elf *, elf_end)

// Returns NULL unless `fd` is an ELF file.
Elf *elf_open(int fd);

// Says that its descriptor is about to be closed. What has been read so far stays usable.
void elf_stop_reading(Elf *elf);

// Returns the named section if the file has its contents.
Elf_Scn *elf_find_section(Elf *elf, const char *name);

// The size of a section once it is decompressed.
uint64_t elf_section_size(Elf_Scn *section);

// Returns the decompressed contents, or NULL if they are missing, damaged or too large.
Elf_Data *elf_section_contents(Elf_Scn *section);

// The loaded bytes from `address` to the end of their segment, or `size_limit` of them; or NULL.
Elf_Data *elf_contents_at(Elf *elf, uint64_t address, uint64_t size_limit);

// Whether `text` is part of the name of any dynamic symbol. Far quicker than looking at each.
bool elf_has_dynamic_name(Elf *elf, const char *text);

// The address of a dynamic symbol that the file defines, or 0.
uint64_t elf_dynamic_address(Elf *elf, const char *name);

// Whether it defines that dynamic symbol. It is quick if not.
bool elf_defines(Elf *elf, const char *name);

// The address of some code that every process runs once when it loads the file, or 0 if none is
// known.
uint64_t elf_startup_address(Elf *elf);

// These return hexadecimal digits that the caller frees, or NULL.
char *build_id_format(const void *bytes, size_t size);
char *elf_build_id(Elf *elf);
