// Opens files whose names come from the profiled program.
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

// Gives a descriptor that can serve as a `root`.
int open_directory(int root, const char *path);

// Returns a descriptor for the same file as `fd`, which it consumes, that does not keep the file's
// mount busy, where the kernel allows that. The profiled program may want to unmount it. `owner`
// is a process that has the mount, or 0 for ourselves.
int detach_from_mount(int fd, pid_t owner);
