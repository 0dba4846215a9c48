// Finds two things that Ruby does not export, and that a stripped build has no symbols for, from
// the machine code of exported functions that use them.
#pragma once

#include "object/elf.h"

// The link-time address of the table of symbols (ruby_global_symbols), or 0.
uint64_t ruby_find_symbol_table(Elf *elf);

// Finds rb_vm_exec(), which runs bytecode.
bool ruby_find_loop(Elf *elf, uint64_t *ret_start, uint64_t *ret_size);
