// Finds the units of split DWARF.
//
// With -gsplit-dwarf, a program has only a skeleton of each compilation unit: its addresses, its
// line table, an id, and the path of a .dwo file. The functions, inlined calls and types are in
// that file, or in a package of all such files, PROGRAM.dwp. Each is read when it is first needed,
// and closed at once.
#pragma once

#include <elfutils/libdw.h>

#include "base/user.h"
#include "object/object.h"

struct split_units;

// Files are opened with the rights of `user`, who may be NULL. Both must outlive the result.
struct split_units *split_units_create(const struct object *object, const struct user *user);
void split_units_destroy(struct split_units *units);

bool split_unit_is_skeleton(Dwarf_Die *root);

// Returns the entry whose children are those of a unit: the root of its split unit if it has one
// and that can be found, and otherwise `root` itself.
Dwarf_Die split_units_resolve(struct split_units *units, Dwarf_Die *root);

// The path of the first .dwo file that was needed and not found, or NULL.
const char *split_units_missing(const struct split_units *units);

// Whether the units that have been found refer to types that cannot be read.
bool split_units_lack_types(const struct split_units *units);
