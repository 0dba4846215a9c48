// Compresses bytes in memory, in gzip's format.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

// `size` must be under 2 GiB.
struct byte_array gzip(const void *bytes, size_t size);
