// Finds the line of a position in any of CPython's three formats for a table of lines.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Returns 0 if there is none.
int python_find_line(const uint8_t *lines, size_t size, int first_line, uint32_t position);
