// Finds the separate file that holds a stripped object's symbols and DWARF: by build ID under
// /usr/lib/debug, or by the name in its .gnu_debuglink section. It looks in the root of the process
// that runs the object, which may be a container's, and then in our own.
//
// A file is used only if its build ID, or failing that its checksum, shows that it belongs to the
// object.
#pragma once

#include "base/array.h"
#include "base/user.h"
#include "object/object.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"

// Looks by build ID and by .gnu_debuglink, and remembers where it found the file, or that it did
// not. Returns a descriptor that the caller closes, or -1.
int debug_file_open(struct object *object, enum object_part part);

// Takes `fd` as the debug file of `object` if its build ID matches, and closes it otherwise.
bool debug_file_accept(struct object *object, int fd, const char *path);

// Where one of those two found the file, or NULL. It does not search.
const char *debug_file_path(const struct object *object);

// Opens the file with `build_id`, in the usual place or at `path` (which may be NULL), where the
// object's debug files may be. Returns a descriptor or -1.
int debug_file_open_by_id(const struct object *object, const char *build_id, const char *path);

// The path of the file into which dwz has moved what several have in common, from the `name` in the
// file at `base`. The caller frees it.
char *debug_shared_path(const char *base, const char *name);

// The path of the package of split DWARF for the file at `path`. The caller frees it.
char *debug_package_path(const char *path);

// Where to look, in this order.
enum debug_root {
	DEBUG_ROOT_ITS, // that of the process that runs the object
	DEBUG_ROOT_OURS,
	DEBUG_ROOT_COUNT,
};

// Opens a file that has no build ID or checksum, so the caller must check that it belongs to the
// object. Our own root is searched with the rights of `user`, who may be NULL. Returns a descriptor
// or -1.
int debug_file_open_unchecked(const struct object *object, enum debug_root root, const char *path,
			      const struct user *user);

// All the places where more debug information of the ELF file `fd` may be.
struct debug_paths {
	ARRAY(char *) each;
	bool need_checksum; // to be recognised, so all of the file is needed
};

struct debug_paths debug_paths_of(int fd, const char *path, bool is_debug_file);
void debug_paths_deinit(struct debug_paths *paths);

// Whether the path names a file by its build ID, and we have that one in our own root.
bool debug_path_is_ours(const char *path);

// Decompresses the .gnu_debugdata section (MiniDebugInfo). Returns a descriptor or -1.
int debug_file_embedded(Elf *elf);
