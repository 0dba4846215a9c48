// Finds a global variable of an ELF file by its name, in its own symbols or its debug file's.
#pragma once

#include "object/object.h"

// Gives the address that it was linked for. For a thread-local variable of a program, gives its
// distance from the thread pointer, as x86-64 lays those out. Fails if several have the name, as
// static ones may.
bool variable_find(struct object *object, const char *name, uint64_t *ret);
