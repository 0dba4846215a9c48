// A line of numbers that outlasts the agent. It is written in place, which a full disk still
// allows.
#pragma once

#include "base/error.h"

// Opens or makes FOLDER/NAME.state.
struct ember_error *state_file_open(const char *folder, const char *name, int *ret_fd);

// Returns false, and changes nothing, unless the file has that many numbers.
bool state_file_read(int fd, uint64_t *numbers, size_t count);
bool state_file_write(int fd, const uint64_t *numbers, size_t count);
