#include "base/sort.h"

#include "base/memory.h"

// An item that beats the last of the best so far is moved in just behind them. When there are as
// many of those as are wanted, both lots are sorted together.
void any_array_sort_first(struct any_array *array, size_t item_size, size_t wanted,
			  int (*compare)(const void *, const void *))
{
	if (wanted >= array->count / 2) {
		any_array_sort(array, item_size, compare);
		return;
	}
	if (!wanted)
		return;
	char *items = array->items, *last = items + (wanted - 1) * item_size;
	OWNED(free) char *spare = memory_zeroed(1, item_size);
	qsort(items, wanted, item_size, compare);
	size_t gathered = wanted;
	for (size_t i = wanted; i < array->count; i++) {
		char *item = items + i * item_size, *place = items + gathered * item_size;
		if (compare(item, last) >= 0)
			continue;
		memcpy(spare, item, item_size);
		memmove(item, place, item_size);
		memcpy(place, spare, item_size);
		if (++gathered == 2 * wanted) {
			qsort(items, gathered, item_size, compare);
			gathered = wanted;
		}
	}
	qsort(items, gathered, item_size, compare);
}
