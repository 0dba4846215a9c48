// `emberline watch` prints a line as each process starts, runs a program or ends.
//
// watch.c takes events from the library's public interface and chooses which to show.
// watch_format.c, declared here, writes one of them as text or as JSON.
#pragma once

#include <stdio.h>

#include "emberline.h"

// A copy of the arguments of a process's last exec, kept so that its exit can show them.
struct arguments {
	char **words; // ends with NULL; is NULL if they were not captured
	bool is_cut;
};

struct watched {
	const struct ember_event *event;
	const char *kind; // its name
	int64_t time_ns; // from the start
	struct arguments arguments;
};

void watch_print_heading(FILE *out);
void watch_print_text(const struct watched *watched, FILE *out);
void watch_print_json(const struct watched *watched, FILE *out);

// Says that `count` more events were lost.
void watch_print_loss(uint64_t count, int64_t time_ns, bool as_json, FILE *out);

// How many words there are before the NULL that ends them; 0 for NULL.
static inline size_t count_words(const char *const *words)
{
	size_t count = 0;
	while (words && words[count])
		count++;
	return count;
}
