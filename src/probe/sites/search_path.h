// Finds the file that a uprobe's PATH stands for.
#pragma once

#include <sys/types.h>

#include "base/error.h"

// Takes a path, a program on PATH, or a library's short name, such as "libc", "c" or "libssl.so.3".
// What the processes in `pids` have mapped comes first. The caller frees the result.
struct ember_error *search_path_find(const char *name, const pid_t *pids, size_t pid_count,
				     char **ret);
