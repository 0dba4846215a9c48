// A small file with a line of numbers, which keeps the agent's state across restarts. It is
// overwritten in place at a fixed width, which works even on a full disk.
#pragma once

#include "base/error.h"

// Opens or makes FOLDER/NAME.state.
struct ember_error *state_file_open(const char *folder, const char *name, int *ret_fd);

// Returns false, and changes nothing, unless the file has that many numbers.
bool state_file_read(int fd, uint64_t *numbers, size_t count);
bool state_file_write(int fd, const uint64_t *numbers, size_t count);
