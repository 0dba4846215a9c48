// Version 2 cgroups, by their paths and by the ids that the kernel has for them.
#pragma once

#include <stdint.h>

#include "base/error.h"

// Takes a directory, or a path from the root of the hierarchy, as /proc/PID/cgroup and systemctl
// show it.
struct ember_error *cgroup_find(const char *path, uint64_t *ret);

struct cgroup_paths;

struct cgroup_paths *cgroup_paths_create(void);
void cgroup_paths_destroy(struct cgroup_paths *paths);

// From the root of the hierarchy, and valid until the next call. NULL if the cgroup has gone, or
// without CAP_DAC_READ_SEARCH.
const char *cgroup_paths_find(struct cgroup_paths *paths, uint64_t id);
