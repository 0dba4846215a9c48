#pragma once

#include <stdint.h>

typedef uint64_t counter_getter(const void *context, const char *name);

// Says what a capture lost, or "nothing lost". The caller frees the text.
char *losses_describe(counter_getter *counter, const void *context);

// "12 calls (1 had not returned); ", which the caller frees.
char *losses_describe_calls(uint64_t count, counter_getter *counter, const void *context);
