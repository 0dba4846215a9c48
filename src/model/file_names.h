// Says which function of a file an instruction is in, without reading DWARF.
//
// The symbol tables give the function's name. In a stripped file, the call-frame information still
// says where the function begins, so that its frames can be counted together. Each of the two is
// read when it is first needed and then kept, and the owner decides when that memory is let go.
#pragma once

#include "symbols/symbol_table.h"
#include "unwind/cfi.h"

struct file_names {
	struct object *object;
	struct symbol_table *symbols; // or NULL, if they have not been read
	struct cfi *cfi; // the same
};

// Holds the object, and reads its headers.
struct file_names file_names_open(struct object *object);
void file_names_close(struct file_names *names);

// These take a link-time address, as object_address() gives. The first returns a mangled name,
// which lasts until the symbols are dropped, or NULL. The second gives a file offset.
const char *file_names_symbol(struct file_names *names, uint64_t address);
bool file_names_function_start(struct file_names *names, uint64_t address, uint64_t *ret);

// They are read again if they are needed.
void file_names_drop_symbols(struct file_names *names);

// About how many bytes have been read and kept.
size_t file_names_memory(const struct file_names *names);
