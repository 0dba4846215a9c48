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

struct numbered {
	uint64_t number;
	size_t position;
};

// One pass of a radix sort: orders by the byte at `shift`, and otherwise keeps the order.
static void distribute(const struct numbered *from, struct numbered *to, size_t count,
		       unsigned shift)
{
	size_t starts[UINT8_MAX + 2] = { 0 };
	for (size_t i = 0; i < count; i++)
		starts[(uint8_t)(from[i].number >> shift) + 1]++;
	for (size_t byte = 1; byte <= UINT8_MAX; byte++)
		starts[byte] += starts[byte - 1];
	for (size_t i = 0; i < count; i++)
		to[starts[(uint8_t)(from[i].number >> shift)]++] = from[i];
}

void any_array_sort_by_number(struct any_array *array, size_t item_size, size_t number_offset,
			      int (*compare)(const void *, const void *))
{
	size_t count = array->count;
	if (count < 2)
		return;
	char *items = array->items;
	OWNED(free) struct numbered *order = memory_zeroed(count, sizeof(*order));
	OWNED(free) struct numbered *spare = memory_zeroed(count, sizeof(*spare));
	uint64_t varying_bits = 0;
	for (size_t i = 0; i < count; i++) {
		memcpy(&order[i].number, items + i * item_size + number_offset, sizeof(uint64_t));
		order[i].position = i;
		varying_bits |= order[i].number ^ order[0].number;
	}
	for (unsigned shift = 0; shift < 64; shift += 8) {
		if (!(uint8_t)(varying_bits >> shift))
			continue;
		distribute(order, spare, count, shift);
		SWAP(order, spare);
	}

	free(TAKE(spare));
	OWNED(free)
	char *unsorted = memcpy(memory_zeroed(count, item_size), items, count * item_size);
	for (size_t i = 0, first_equal = 0; i < count; i++) {
		memcpy(items + i * item_size, unsorted + order[i].position * item_size, item_size);
		if (i + 1 < count && order[i + 1].number == order[i].number)
			continue;
		if (i > first_equal)
			qsort(items + first_equal * item_size, i + 1 - first_equal, item_size,
			      compare);
		first_equal = i + 1;
	}
}
