// Reads the files of split DWARF (split_units.h). A .dwo file has the entries of one compilation
// unit. A package (.dwp) has those of many, and an index that says which part of each section
// belongs to which. Either way, a unit is taken out as a .dwo file of our own making.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

struct split_file;

// Reads all that it needs, so `fd` can then be closed. Returns NULL if it is no such file.
struct split_file *split_file_read(int fd);
void split_file_destroy(struct split_file *file);
DEFINE_OWNED(struct split_file *, split_file_destroy)

bool split_file_is_package(const struct split_file *file);

// Whether it is a package that has its types in units of their own (-fdebug-types-section). Those
// are not taken out. `file` may be NULL.
bool split_file_has_types_apart(const struct split_file *file);

// Returns a descriptor of a file in memory that the caller closes, or -1. Only a package is
// searched for `id`. The size of the result is taken off `*room`, and must fit in it.
int split_file_extract(const struct split_file *file, uint64_t id, uint64_t *room);
