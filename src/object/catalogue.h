// Finds files by build ID, among the files and folders that a user gives to `symbolize`. All of
// them are opened once, at the start. Of several with one build ID, a file with DWARF is preferred,
// and then one with a symbol table.
#pragma once

#include "base/array.h"
#include "base/error.h"

struct catalogue;

// `paths` has files and folders; the latter are searched to any depth.
struct ember_error *catalogue_create(struct text_array paths, struct catalogue **ret);
void catalogue_destroy(struct catalogue *catalogue);
DEFINE_OWNED(struct catalogue *, catalogue_destroy)

// The path of the file with this build ID that has the most to say, or NULL.
const char *catalogue_find(struct catalogue *catalogue, const char *build_id);
