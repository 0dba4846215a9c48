// Allocation, growing arrays and hash maps (stb_ds).
//
// Running out of memory aborts. A size that comes from input is checked against a stated limit
// before it gets here.
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cleanup.h"

void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *memory, size_t size) __attribute__((returns_nonnull));
char *string_copy(const char *text) __attribute__((returns_nonnull));
char *string_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *string_vformat(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0), returns_nonnull));

// Adds to `*text`, which may be NULL. For short texts: each call copies it.
void string_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

// A stream whose bytes are in `*text` once it is closed. The caller frees them.
FILE *memory_stream(char **text, size_t *size) __attribute__((returns_nonnull));

#define MIB (UINT64_C(1) << 20)
#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define SWAP(a, b)                         \
	do {                               \
		__auto_type swapped = (a); \
		(a) = (b);                 \
		(b) = swapped;             \
	} while (0)

// Beware that hmputs() and shputs() evaluate their item twice.
#define STBDS_REALLOC(context, memory, size) memory_resize(memory, size)
#define STBDS_FREE(context, memory) free(memory)
#include <stb/stb_ds.h>

#define array_each(item, array) \
	for (__auto_type item = (array); (array) && item < (array) + arrlen(array); item++)
#define map_each(item, map) \
	for (__auto_type item = (map); (map) && item < (map) + hmlen(map); item++)

#define array_clear(array) ((array) ? (void)(stbds_header(array)->length = 0) : (void)0)
#define array_sort(array, compare) \
	((array) ? qsort(array, arrlenu(array), sizeof(*(array)), compare) : (void)0)

// Orders two numbers for array_sort().
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int64_t clamp(int64_t value, int64_t least, int64_t most)
{
	return value < least ? least : value > most ? most : value;
}

// How many leading items of a sorted array have `field` at or below `limit`.
#define array_count_up_to(array, field, limit)                  \
	({                                                      \
		size_t low = 0, high = arrlenu(array);          \
		while (low < high) {                            \
			size_t middle = low + (high - low) / 2; \
			if ((array)[middle].field <= (limit))   \
				low = middle + 1;               \
			else                                    \
				high = middle;                  \
		}                                               \
		low;                                            \
	})

void array_free_at(void *array);
#define OWNED_ARRAY CLEANUP(array_free_at)
