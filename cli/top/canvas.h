// Drawing for `top`, on ncurses. A pen is a span of one line, and clips what is written through it.
// Names come from the profiled programs, so all text is made printable first.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FLAME_SHADES 4

enum style {
	STYLE_PLAIN,
	STYLE_FAINT,
	STYLE_STRONG,
	STYLE_ACCENT,
	STYLE_KERNEL,
	STYLE_WARNING,
	STYLE_BAND,
	STYLE_SELECTED,
	STYLE_FLAME_ROOT,
	STYLE_FLAME_INCOMPLETE,
	STYLE_FLAME_MATCH,
	STYLE_FLAME_SELECTED,
	STYLE_FLAME_USER,
	STYLE_FLAME_KERNEL = STYLE_FLAME_USER + FLAME_SHADES,
	STYLE_COUNT = STYLE_FLAME_KERNEL + FLAME_SHADES,
};

// What is left of a line. Drawing moves `x` on, and never past `end`.
struct pen {
	int y, x, end;
};

void canvas_init(void);

// The whole of a line.
struct pen pen_at(int y);

// Takes up to `width` cells off the front.
struct pen pen_take(struct pen *pen, int width);

// The text is made printable, and ends in "…" if it does not fit.
void pen_write(struct pen *pen, enum style style, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

// Shortens the name of a method to what is left, less `spare` cells, so that pen_write() does not
// cut the method off. The caller frees the result.
char *pen_fit_function(const struct pen *pen, const char *name, int spare);

// Fills what is left with spaces.
void pen_fill(struct pen *pen, enum style style);

// Fills this much of what is left with a bar, and the rest with spaces.
void pen_bar(struct pen *pen, enum style style, uint64_t part, uint64_t whole);
