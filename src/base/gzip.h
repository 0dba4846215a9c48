// Compresses and expands bytes in memory, in gzip's format.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/array.h"

// `size` must be under 2 GiB.
struct byte_array gzip(const void *bytes, size_t size);

// Returns false if the bytes are damaged, or would expand past `limit`, which must be under 2 GiB.
bool gunzip(struct byte_array packed, size_t limit, struct byte_array *ret);
