// Finds the separate file that holds an object's debug information. A file is used only if its
// build ID, or failing that its checksum, shows that it belongs to the object.
#pragma once

#include "object/object.h"

// Looks, once, by build ID and by .gnu_debuglink. Returns the object's `debug_fd`, or -1.
int debug_file_find(struct object *object);

// Takes `fd` as the debug file of `object` if its build ID matches, and closes it otherwise.
bool debug_file_accept(struct object *object, int fd, const char *path);

// Opens the file with `build_id`, in the usual place or at `path` (which may be NULL), under
// `root` or our own. Returns a descriptor or -1.
int debug_file_open(int root, const char *build_id, const char *path);

// Decompresses the .gnu_debugdata section (MiniDebugInfo). Returns a descriptor or -1.
int debug_file_embedded(Elf *elf);
