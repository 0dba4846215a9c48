#pragma once

#include <stddef.h>
#include <stdint.h>

// Returns an array. `size` must be under 2 GiB.
uint8_t *gzip(const void *bytes, size_t size);
