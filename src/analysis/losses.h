#pragma once

#include <stdbool.h>
#include <stdint.h>

struct reader;

typedef uint64_t counter_getter(const void *context, const char *name);

// Says what a capture lost, or "nothing lost". The caller frees the text.
char *losses_describe(counter_getter *counter, const void *context);

// The same for a recording.
char *losses_of_recording(const struct reader *reader);

// Whether such a text tells of a loss.
bool losses_are_any(const char *description);

// NULL if a recording is whole. Otherwise what it lost, or that it was cut short; the caller frees
// that.
char *losses_warning(const struct reader *reader);

// "12 calls (1 had not returned); ", which the caller frees.
char *losses_describe_calls(uint64_t count, counter_getter *counter, const void *context);
