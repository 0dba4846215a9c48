// Writes the pages' data as JSON. Large tables go column by column, which compresses best.
#pragma once

#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"

#define each_of_first(item, array, limit)                                                    \
	for (__auto_type item = (array).items;                                               \
	     item && item < (array).items + (array).count && item < (array).items + (limit); \
	     item++)

static inline json_t *printable(const char *bytes)
{
	OWNED(free) char *text = text_printable(bytes ?: "");
	return json_text(text);
}

static inline void put_number(int64_t number, FILE *out)
{
	fprintf(out, "%" PRId64, number);
}

static inline void put_text(const char *bytes, FILE *out)
{
	OWNED(free) char *text = text_printable(bytes);
	json_write_text(text, out);
}

static inline void take_text(char *bytes, FILE *out)
{
	put_text(bytes, out);
	free(bytes);
}

// Writes `"NAME":[…]` and then `after`, calling `put` on `value` for each `i` below `count`.
#define COLUMN(name, count, put, value, after)           \
	do {                                             \
		fputs("\"" name "\":[", out);            \
		for (uint32_t i = 0; i < (count); i++) { \
			fputs(i ? "," : "", out);        \
			put(value, out);                 \
		}                                        \
		fputs("]" after, out);                   \
	} while (0)
