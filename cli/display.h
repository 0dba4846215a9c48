// Numbers and lines as a person reads them.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Returned by value, so that several can stand in one printf().
struct figure {
	char text[32];
};

struct figure display_duration(int64_t nanoseconds); // "1.25 s"
struct figure display_bytes(int64_t bytes); // "31.5 MB"
struct figure display_count(uint64_t count); // "12,345"
struct figure display_percent(double part, double whole); // "99.5%", and "100%" only for all

// Prints a line, made printable.
void display_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

// The same, but on a terminal cut to its width.
void display_row(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Prints an empty line and then this one, on a terminal in bold.
void display_heading(const char *format, ...) __attribute__((format(printf, 1, 2)));

// In cells of a terminal: a Chinese character takes two, and a combining accent none.
size_t display_length(const char *text);

// The number of bytes with which "%-*s" pads `text` to `width` cells.
int display_field(const char *text, int width);

// Shortens `text` to `width` cells by dropping its middle. The caller frees the result.
char *display_shortened(const char *text, unsigned width);

// The same for a function's name. That of a method loses its types and its package first.
char *display_function(const char *name, unsigned width);

// How many cells a terminal has after the first `used` of a row, or `most` if that is less. It is
// never too few to be of use.
unsigned display_room(unsigned used, unsigned most);

// As display_shortened(), made printable first, and padded to that width.
char *display_column(const char *text, unsigned width);
