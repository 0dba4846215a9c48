// Declares a program's functions from its DWARF, and decides where their values can be trusted to
// be.
#pragma once

#include "probe/code/code.h"

struct dwarf_functions;

// Gives NULL if the object has no DWARF. `code` and `pool` must outlive the result.
struct ember_error *dwarf_functions_create(struct object *object, struct code *code,
					   struct type ***pool, struct dwarf_functions **ret);
void dwarf_functions_destroy(struct dwarf_functions *functions);

// Gives a function its parameters and result, placed for `offset` bytes into it. Returns false if
// DWARF does not describe it. `functions` may be NULL.
bool dwarf_functions_declare(struct dwarf_functions *functions, struct function *function,
			     uint64_t offset);

// Whether a function of this name was inlined, as one without a symbol must have been.
bool dwarf_functions_were_inlined(struct dwarf_functions *functions, const char *name);
