// Sorting when only the first few items are wanted.
#pragma once

#include "base/array.h"

void any_array_sort_first(struct any_array *array, size_t item_size, size_t wanted,
			  int (*compare)(const void *, const void *));

// Puts in order the `wanted` items that array_sort() would put first. The others follow, in no
// order. It takes one comparison for most items.
#define array_sort_first(array, wanted, compare) \
	any_array_sort_first(ANY_ARRAY(array), wanted, compare)
