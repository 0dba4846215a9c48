// Decompresses the debug sections of an ELF file quickly.
//
// Distributions compress their debug files, and zlib takes a twentieth of a second over libc's,
// which nearly every recording needs. libdeflate is over twice as fast.
#pragma once

#include <gelf.h>

#include "base/array.h"

// Gives each compressed section its plain contents. Any that it cannot is left for libelf to try.
// The caller has checked their sizes, and frees what is added to `buffers` after elf_end().
void inflate_sections(Elf *elf, struct pointer_array *buffers);
