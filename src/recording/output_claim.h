// Reserves the name of an output for one process, before any file has that name.
//
// A lock file would be left behind by a kill, and would be seen by the job. So the claim is a lock
// on the folder itself, on a byte whose number comes from the name. The kernel drops it with the
// descriptor.
#pragma once

#include "base/error.h"

// Fails if another process has the claim. Where the folder cannot be read or locked, gives -1.
struct ember_error *output_claim(const char *path, int *ret_fd);

// Locks a file that is open for writing, until it is closed. Fails if another emberline has done
// so. This also guards a file that has several names, or is on a server that others share.
struct ember_error *output_lock(int fd, const char *path);
