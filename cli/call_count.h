// The part of a command's closing line that says how many probed calls it saw.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Gives a text such as "12 calls (1 had not returned by the end); ", which the caller frees.
// `counter` looks up one of the library's counters by name.
char *describe_calls(uint64_t (*counter)(const void *context, const char *name),
		     const void *context, bool are_spans);

// What became of a call, or of a span of --between, whose thread went on without its end.
const char *describe_left_call(bool is_span);
