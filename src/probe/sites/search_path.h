// Finds the file that the PATH of a spec stands for, so that a user can write `uprobe:bash[…]` or
// `uprobe:libc[…]` without knowing where those are installed.
#pragma once

#include <sys/types.h>

#include "base/error.h"

// Takes a path, a program on PATH, or a library's short name, such as "libc", "c" or "libssl.so.3".
// What the processes in `pids` have mapped comes first. The caller frees the result.
struct ember_error *search_path_find(const char *name, const pid_t *pids, size_t pid_count,
				     char **ret);
