// A program or library that has probes in it: the open file, its symbols, and what has been read of
// its code and its DWARF. A file is known by its inode, so specs that reach it by different paths
// share one.
#pragma once

#include "base/array.h"
#include "probe/code/callers.h"
#include "probe/types/dwarf_functions.h"

DEFINE_ARRAY(user_file_pointer_array, struct user_file *);

struct user_file {
	struct object *object;
	uint64_t device, inode;
	bool is_go, is_old_go;
	bool is_mapped; // by a process of -p, when the file was looked for
	struct symbol_table *symbols;
	struct code *code;
	struct callers *callers;
	struct type_pointer_array *pool;
	bool has_read_dwarf;
	struct dwarf_functions *dwarf; // or NULL
	struct go_types *go_types; // once a probe shows an interface
};

// Finds the file among those of an array, or adds it. `pool` must outlive it.
struct ember_error *user_file_open(const char *path, struct type_pointer_array *pool,
				   struct user_file_pointer_array *files, struct user_file **ret);
void user_file_destroy(struct user_file *file);

// Sets `dwarf`, if the file has any. Only the first call reads it, or can fail.
struct ember_error *user_file_read_dwarf(struct user_file *file);
