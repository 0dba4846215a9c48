// Sorts that are faster than array_sort() for particular needs.
#pragma once

#include "base/array.h"

void any_array_sort_first(struct any_array *array, size_t item_size, size_t wanted,
			  int (*compare)(const void *, const void *));

// Puts in order the `wanted` items that array_sort() would put first. The others follow, in no
// order. It takes one comparison for most items.
#define array_sort_first(array, wanted, compare) \
	any_array_sort_first(ANY_ARRAY(array), wanted, compare)

void any_array_sort_by_number(struct any_array *array, size_t item_size, size_t number_offset,
			      int (*compare)(const void *, const void *));

// Like array_sort(), for a `compare` that looks first at this uint64_t field. It is called only
// where that is equal.
#define array_sort_by_number(array, field, compare)                             \
	any_array_sort_by_number(ANY_ARRAY(array),                              \
				 _Generic((array)->items->field, uint64_t       \
					  : offsetof(ITEM_TYPE(array), field)), \
				 compare)
