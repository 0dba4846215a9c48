// Allocation. It includes the containers too, since most code needs both.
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
#include "base/map.h"

void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *memory, size_t size) __attribute__((returns_nonnull));
char *string_copy(const char *text) __attribute__((returns_nonnull));
char *string_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *string_vformat(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0), returns_nonnull));

// Adds to `*text`, which may be NULL. For short texts: each call copies it.
void string_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Frees each string, and the array.
void strings_free(struct string_array *strings);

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

static inline int64_t clamp(int64_t value, int64_t least, int64_t most)
{
	return value < least ? least : value > most ? most : value;
}
