// The mounts that emberline keeps busy merely by running: those of its root directory, of its
// working directory, and of /usr, where its libraries are. Nobody can unmount them meanwhile, so a
// file on one of them can be opened at any time without getting in the way.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/file_records.h"

struct own_mounts {
	struct own_mount {
		char *top; // the path of its top directory, or NULL if it is a duplicate
		uint64_t id;
	} each[OWN_MOUNT_LIMIT];
};

struct own_mounts own_mounts_find(void);
void own_mounts_deinit(struct own_mounts *mounts);

// Opens a regular file by its path from the top of the numbered mount, without leaving that mount.
// Returns a descriptor or -1.
int own_mounts_open(const struct own_mounts *mounts, uint32_t number, const char *path);

// Returns a descriptor of the directory at an absolute path, if that is on an own mount; or -1.
int own_mounts_open_directory(const struct own_mounts *mounts, const char *path);

// Whether an open file is on an own mount, or on the mount of emberline's executable.
bool own_mounts_hold(const struct own_mounts *mounts, int fd);
