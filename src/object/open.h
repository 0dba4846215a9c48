// Opens files whose paths come from the profiled program, and so cannot be trusted. emberline
// usually runs as root, and the program may be in a container, so a path is resolved inside that
// program's root directory.
#pragma once

#include <sys/types.h>

// Stands for emberline's own root directory.
#define OWN_ROOT (-1)

// Opens `path` for reading as a process whose root is the directory `root` would see it. Never
// opens anything but a regular file, since a FIFO would block and a device might act. Returns a
// descriptor, or -1 with errno set.
int open_regular(int root, const char *path);

// The same, but the file must not be a symbolic link.
int open_regular_exactly(int root, const char *path);

// The same, but the path must not leave the mount that `root` is on.
int open_regular_on_mount(int root, const char *path);

// These give a descriptor that can serve as a `root`.
int open_directory(int root, const char *path);
int open_directory_on_mount(int root, const char *path);
int open_root_of(pid_t pid);

// Opens a directory again, through a mount of its own, or returns -1. `owner` is a process that has
// the original mount. That can then be unmounted, but its file system is not flushed until this is
// closed, so this is only for file systems that have nothing to flush.
int open_private_mount(int directory, pid_t owner);
