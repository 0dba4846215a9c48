// Finds the files that the PATH of a spec stands for. So a user can write `uprobe:bash[…]` or
// `uprobe:libc[…]` without knowing where those are installed.
//
// With -p, a path means what those processes have mapped under it. That may not be the file which
// has the path now, or here: a deploy may have replaced it, or the process may be in a container.
#pragma once

#include <sys/stat.h>

#include "base/array.h"
#include "base/error.h"

struct found_file {
	char *path; // by which we can open it
	char *own_path; // as the process that maps it knows it, or NULL if none does
	pid_t pid; // that process
	bool is_deleted;
	struct stat status;
};
DEFINE_ARRAY(found_file_array, struct found_file);

// Takes a path, a program on PATH, or a library's short name, such as "libc", "c" or "libssl.so.3".
// Gives one file, or several if the processes of the options have different ones.
struct ember_error *search_path_find(const char *name, const struct ember_capture_options *options,
				     struct found_file_array *ret);
void found_files_free(struct found_file_array *files);
