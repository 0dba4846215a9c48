#include "agent/kill_switch.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/memory.h"

struct ember_error *kill_switch_check(const char *path, bool *ret_is_set)
{
	struct stat status;
	OWNED(free) char *copy = string_copy(path);
	const char *folder = dirname(copy);
	*ret_is_set = false;
	if (stat(folder, &status) < 0)
		return errno == ENOENT
			       ? NULL
			       : error_errno("cannot look for the kill switch in %s", folder);
	if (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
		return error_new(
			EPERM,
			"the kill switch must be in a folder that only root can write, and %s is not one",
			folder);
	*ret_is_set = lstat(path, &status) == 0;
	return NULL;
}
