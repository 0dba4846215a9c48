// A line on the terminal that says how far some slow work has come, and is gone afterwards.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress_line {
	int64_t start_ns; // of the work
	int64_t shown_ns; // 0 while the line is blank
};

// Whether the work has lasted long enough for anyone to be waiting.
bool progress_line_is_slow(const struct progress_line *line);

// Replaces the line, if the work is slow and the last change was not just now.
void progress_line_show(struct progress_line *line, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void progress_line_clear(struct progress_line *line);
