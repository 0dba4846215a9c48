#include "base/array.h"

#include "base/memory.h"

#define FIRST_CAPACITY 4

void any_array_grow(struct any_array *array, size_t item_size, size_t capacity)
{
	if (array->items && capacity <= array->capacity)
		return;
	size_t doubled = array->capacity ? 2 * array->capacity : FIRST_CAPACITY, size;
	array->capacity = capacity > doubled ? capacity : doubled;
	if (__builtin_mul_overflow(array->capacity, item_size, &size))
		abort();
	array->items = memory_resize(array->items, size);
}

void any_array_insert(struct any_array *array, size_t item_size, size_t index, const void *item)
{
	any_array_extend(array, item_size, 1);
	char *place = array->items + index * item_size;
	memmove(place + item_size, place, (array->count - 1 - index) * item_size);
	memcpy(place, item, item_size);
}

void any_array_remove(struct any_array *array, size_t item_size, size_t index, size_t count)
{
	if (!count)
		return;
	char *place = array->items + index * item_size;
	array->count -= count;
	memmove(place, place + count * item_size, (array->count - index) * item_size);
}

void any_array_sort(struct any_array *array, size_t item_size,
		    int (*compare)(const void *, const void *))
{
	if (array->count)
		qsort(array->items, array->count, item_size, compare);
}

void any_array_free(void *array)
{
	struct any_array *any = array;
	free(any->items);
	*any = (struct any_array){ 0 };
}
