// A program or library, and the functions in it.
#pragma once

#include "base/nearest.h"
#include "probe/callers.h"
#include "probe/dwarf_functions.h"
#include "probe/spec.h"

struct user_file {
	struct object *object;
	uint64_t device, inode;
	bool is_go, is_old_go;
	struct symbol_table *symbols;
	struct code *code;
	struct callers *callers;
	struct type ***pool;
	bool has_read_dwarf;
	struct dwarf_functions *dwarf; // or NULL
};

// Finds the file among those of an array, or adds it. `pool` must outlive it.
struct ember_error *user_file_open(const char *path, struct type ***pool, struct user_file ***files,
				   struct user_file **ret);
void user_file_destroy(struct user_file *file);

// Adds to an array the functions that match a spec, and tells `nearest` of the rest. They have no
// parameters yet.
struct ember_error *user_file_find(struct user_file *file, const struct spec *spec,
				   struct nearest *nearest, struct function ***ret);

// Gives one of those its parameters and result, placed for `offset` bytes into it.
struct ember_error *user_file_declare(struct function *function, uint64_t offset);
