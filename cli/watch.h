// What `watch` says of each event, as text or as JSON.
#pragma once

#include <stdio.h>

#include "model/events.h"

struct watched {
	const struct event *event;
	const char *kind; // its name
	int64_t time_ns; // from the start
	struct string_list arguments; // of the process's last exec
};

void watch_print_heading(FILE *out);
void watch_print_text(const struct watched *watched, FILE *out);
void watch_print_json(const struct watched *watched, FILE *out);

// Says that `count` more events were lost.
void watch_print_loss(uint64_t count, int64_t time_ns, bool as_json, FILE *out);
