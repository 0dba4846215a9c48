// Makes types from a program's DWARF. It also has a few helpers for reading DWARF's entries (DIEs),
// which the other readers in this folder share.
#pragma once

#include <elfutils/libdw.h>

#include "base/array.h"
#include "probe/types/type.h"
#include "symbols/source_lines.h"

struct dwarf_types;

// `source` and `pool` must outlive the result.
struct dwarf_types *dwarf_types_create(struct source_lines *source,
				       struct type_pointer_array *pool);
void dwarf_types_destroy(struct dwarf_types *types);

// The type of a parameter or member, or what a function returns.
struct type *dwarf_types_of(struct dwarf_types *types, Dwarf_Die *die);

// An attribute of `die`, or of what it is an instance of.
uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise);
bool die_flag(Dwarf_Die *die, unsigned name);
bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *ret);

#define die_each_child(child, parent)                                                    \
	for (Dwarf_Die child, *at_##child = dwarf_child(parent, &child) ? NULL : &child; \
	     at_##child; at_##child = dwarf_siblingof(&child, &child) ? NULL : &child)
