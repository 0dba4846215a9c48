// Gives a program's function its parameters and result from DWARF, and decides where each can be
// read.
//
// There are two sources for that, and either may mislead. The calling convention says where a
// parameter is at the entry, but an optimiser may not have followed it. DWARF's locations often say
// only where the value goes later. The convention is used where DWARF does not contradict it, and a
// value that neither vouches for is left unreadable.
#pragma once

#include "base/array.h"
#include "probe/code/code.h"

struct dwarf_functions;

// Gives NULL if the object has no DWARF. `code` and `pool` must outlive the result.
struct ember_error *dwarf_functions_create(struct object *object, struct code *code,
					   struct type_pointer_array *pool,
					   struct dwarf_functions **ret);
void dwarf_functions_destroy(struct dwarf_functions *functions);

// Gives a function its parameters and result, placed for `offset` bytes into it. Returns false if
// DWARF does not describe it. `functions` may be NULL.
bool dwarf_functions_declare(struct dwarf_functions *functions, struct function *function,
			     uint64_t offset);

// Whether a function of this name was inlined, as one without a symbol must have been.
bool dwarf_functions_were_inlined(struct dwarf_functions *functions, const char *name);
