// Turns bytes that anyone may have chosen (arguments, paths, symbols) into harmless text.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BLANKS " \t\r\n"

// Returns the length of the UTF-8 character at `text`, or 0 if there is none.
size_t text_decode(const char *text, uint32_t *ret);

// Each of the others returns a string that the caller frees.

// Valid UTF-8: a byte that is not part of a character becomes \xNN.
char *text_valid(const char *bytes);

// As text_valid(), and control characters become \xNN too, so a terminal only displays it.
char *text_printable(const char *bytes);

// As text_valid(), for bytes that may include NULs, which become \x00.
char *text_of_bytes(const void *bytes, size_t size);

// The same bytes, printable and in double quotes, as C would write them.
char *text_c_string(const void *bytes, size_t size);

// One shell word that is also printable: bare, 'quoted' or $'escaped'.
char *text_shell_word(const char *bytes);

// The arguments as shell words, joined by spaces.
char *text_shell_command(char *const *arguments, size_t count);
