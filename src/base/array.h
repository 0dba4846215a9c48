// Arrays that grow. A zeroed one is empty.
//
//	OWNED_ARRAY ARRAY(int) primes = { 0 };
//	array_push(&primes, 2);
//	printf("%d of %zu", primes.items[0], primes.count);
//
// Two ARRAY(int) are different types to C, so an array that is passed around gets a name from
// DEFINE_ARRAY(). A copy of the structure shares its items, and is how a function borrows one to
// read. Whatever adds items may move them. Each macro evaluates its arguments once.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include "base/cleanup.h"

#define DEFINE_ARRAY(name, type)         \
	struct name {                    \
		__typeof__(type) *items; \
		size_t count, capacity;  \
	}
#define ARRAY(type) DEFINE_ARRAY(, type)

DEFINE_ARRAY(byte_array, uint8_t);
DEFINE_ARRAY(char_array, char);
DEFINE_ARRAY(int_array, int);
DEFINE_ARRAY(pid_array, pid_t);
DEFINE_ARRAY(pointer_array, void *);
DEFINE_ARRAY(string_array, char *);
DEFINE_ARRAY(text_array, const char *);
DEFINE_ARRAY(u32_array, uint32_t);
DEFINE_ARRAY(u64_array, uint64_t);

// What the functions behind the macros take any array for.
struct __attribute__((may_alias)) any_array {
	char *items;
	size_t count, capacity;
};

void any_array_grow(struct any_array *array, size_t item_size, size_t capacity);
void any_array_insert(struct any_array *array, size_t item_size, size_t index, const void *item);
void any_array_remove(struct any_array *array, size_t item_size, size_t index, size_t count);
void any_array_sort(struct any_array *array, size_t item_size,
		    int (*compare)(const void *, const void *));
void any_array_free(void *array);

static inline void any_array_resize(struct any_array *array, size_t item_size, size_t count)
{
	if (count > array->capacity)
		any_array_grow(array, item_size, count);
	array->count = count;
}

static inline void *any_array_extend(struct any_array *array, size_t item_size, size_t count)
{
	// Even room for nothing has an address, which memcpy() insists on.
	if (!array->items || count > array->capacity - array->count)
		any_array_grow(array, item_size, array->count + count);
	array->count += count;
	return array->items + (array->count - count) * item_size;
}

static inline void any_array_push(struct any_array *array, size_t item_size, const void *item)
{
	memcpy(any_array_extend(array, item_size, 1), item, item_size);
}

static inline void *any_array_last(const struct any_array *array, size_t item_size)
{
	return array->items + (array->count - 1) * item_size;
}

static inline void *any_array_pop(struct any_array *array, size_t item_size)
{
	return array->items + --array->count * item_size;
}

static inline void any_array_swap_remove(struct any_array *array, size_t item_size, size_t index)
{
	memmove(array->items + index * item_size, any_array_pop(array, item_size), item_size);
}

#define ITEM_TYPE(container) __typeof__(*(container)->items)
// The first two arguments of those functions. It does not compile for anything but an array.
#define ANY_ARRAY(array) \
	(struct any_array *)(array), sizeof(*(array)->items) + 0 * sizeof((array)->capacity)

#define array_push(array, ...) \
	any_array_push(ANY_ARRAY(array), (ITEM_TYPE(array)[1]){ __VA_ARGS__ })
#define array_insert(array, index, ...) \
	any_array_insert(ANY_ARRAY(array), index, (ITEM_TYPE(array)[1]){ __VA_ARGS__ })

// These leave any new items unset. array_extend() gives the first of them.
#define array_extend(array, count) ((ITEM_TYPE(array) *)any_array_extend(ANY_ARRAY(array), count))
#define array_resize(array, count) any_array_resize(ANY_ARRAY(array), count)
#define array_reserve(array, room) any_array_grow(ANY_ARRAY(array), room)

// For these two, it must not be empty.
#define array_last(array) (*(ITEM_TYPE(array) *)any_array_last(ANY_ARRAY(array)))
#define array_pop(array) (*(ITEM_TYPE(array) *)any_array_pop(ANY_ARRAY(array)))

#define array_remove(array, index) any_array_remove(ANY_ARRAY(array), index, 1)
#define array_remove_range(array, index, count) any_array_remove(ANY_ARRAY(array), index, count)
// Moves the last item into the gap, and not every later one.
#define array_swap_remove(array, index) any_array_swap_remove(ANY_ARRAY(array), index)

// The first keeps the memory. Either leaves it empty and usable.
#define array_clear(array) any_array_resize(ANY_ARRAY(array), 0)
#define array_free(array) ((void)sizeof((array)->capacity), any_array_free(array))
#define OWNED_ARRAY CLEANUP(any_array_free)

#define array_sort(array, compare) any_array_sort(ANY_ARRAY(array), compare)
// Orders two numbers for array_sort().
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// Points `item` at each item in turn. The loop must not add or remove any, unless it then ends.
#define array_each(item, array)                                                                   \
	for (__typeof__(&*(array).items) item, item##_end = ({                                    \
						       __auto_type item##_all = (array);          \
						       item = item##_all.items;                   \
						       item##_all.count ? item + item##_all.count \
									: item;                   \
					       });                                                \
	     item != item##_end; item++)

// The array, if the condition holds, and otherwise an empty one.
#define ARRAY_IF(condition, array) ((condition) ? (array) : (__typeof__(array)){ 0 })

// How many leading items of a sorted array have `field` at or below `limit`.
#define array_count_up_to(array, field, limit)                     \
	({                                                         \
		__auto_type sorted = (array);                      \
		__auto_type highest = (limit);                     \
		size_t low = 0, high = sorted.count;               \
		while (low < high) {                               \
			size_t middle = low + (high - low) / 2;    \
			if (sorted.items[middle].field <= highest) \
				low = middle + 1;                  \
			else                                       \
				high = middle;                     \
		}                                                  \
		low;                                               \
	})
