// The tables that all threads of a Firefox profile share: stacks, frames, functions and strings.
#pragma once

#include <stdio.h>

#include "base/map.h"
#include "export/stack_table.h"

// X(constant, name, colour). The profiler takes the grey one as the default.
#define FIREFOX_CATEGORIES(X)                  \
	X(OTHER, "Other", "grey")              \
	X(USER, "User", "yellow")              \
	X(KERNEL, "Kernel", "orange")          \
	X(JIT, "JIT", "green")                 \
	X(INCOMPLETE, "Incomplete", "magenta") \
	X(LIFETIME, "Lifetime", "blue")        \
	X(FAILURE, "Failure", "red")           \
	X(PROBE, "Probe", "purple")

enum firefox_category {
#define X(constant, ...) CATEGORY_##constant,
	FIREFOX_CATEGORIES(X)
#undef X
};

// Numbers strings by their addresses first, so that a long one is read once.
struct firefox_strings {
	struct text_pool *pool;
	ARRAY(const char *) texts;
	MAP(PAIR(const char *, size_t)) numbers;
};

// `bytes` must outlive the strings.
size_t firefox_string(struct firefox_strings *strings, const char *bytes);
void firefox_strings_deinit(struct firefox_strings *strings);

// Writes bytes as a JSON string of printable text.
void firefox_write_text(const char *bytes, FILE *out);

// Writes the members "libs" and "shared". Stack N of the table is row N - 1, and 0 is null.
void firefox_write_tables(const struct profile *profile, const struct stack_table *table,
			  struct firefox_strings *strings, FILE *out);

// Writes `,"name":[…]`, running the statement, which writes one item, for each `row`.
#define WRITE_COLUMN(out, name, count, ...)                  \
	do {                                                 \
		fputs(",\"" name "\":[", out);               \
		for (size_t row = 0; row < (count); row++) { \
			if (row)                             \
				fputc(',', out);             \
			__VA_ARGS__;                         \
		}                                            \
		fputc(']', out);                             \
	} while (0)
