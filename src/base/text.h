// Turns bytes that anyone may have chosen (arguments, paths, symbols) into harmless text.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BLANKS " \t\r\n"

// Returns the length of the UTF-8 character at `text`, or 0 if there is none.
size_t text_decode(const char *text, uint32_t *ret);

// C0 and C1 controls, what reorders or breaks a line, and the two characters that XML forbids.
bool text_is_control(uint32_t code);

// Each of the others returns a string that the caller frees.

// Valid UTF-8: a byte that is not part of a character becomes \xNN.
char *text_valid(const char *bytes);

// As text_valid(), and control characters become \xNN too, so a terminal only displays it.
char *text_printable(const char *bytes);

// As text_valid(), for bytes that may include NULs, which become \x00.
char *text_of_bytes(const void *bytes, size_t size);

// The same bytes, printable and in double quotes, as C would write them.
char *text_c_string(const void *bytes, size_t size);

// As text_printable(), with a backslash before each character that is in `also`.
char *text_escaped(const char *bytes, const char *also);

// Undoes text_valid(). This is a guess, since the bytes may have had a backslash, an x and two
// digits of their own.
char *text_original(const char *valid);
