// Finds a place for an output whose file or folder was moved or removed while it was being written,
// as `make clean` may well do.
#pragma once

#include "recording/output_file.h"

// Where an open file is now, which the caller frees; or NULL if it has been removed.
char *output_current_path(int fd);

// Publishes the contents in the first of these places that will take them, and sets the file's
// path:
//
// 1. the path that was asked for, if its folder exists;
// 2. the name that the file was moved to, which is brought up to date in any case;
// 3. an unused name in the nearest folder above, or else in the folder for temporary files.
//
// A folder that the job removed is not made again, as that would change what the job leaves.
struct ember_error *output_rescue(struct output_file *file, const struct contents *contents);
