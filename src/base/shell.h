// Quotes any bytes so that a shell reads them back unchanged. The caller frees each result.
#pragma once

#include <stddef.h>

enum shell_style {
	// One printable line, for a terminal: $'it\'s\x0a'. bash and zsh read it, but dash does
	// not.
	SHELL_ONE_LINE,
	// For every shell. Newlines stand as they are, within quotes. Other controls and invalid
	// bytes come from printf: 'caf'"$(printf '\351')".
	SHELL_PORTABLE,
};

// One word, which is left bare if it can be.
char *shell_word(const char *bytes, enum shell_style style);

// Words, joined by spaces.
char *shell_words(char *const *words, size_t count, enum shell_style style);

// The same, and the first is also quoted if a shell would take it for syntax, such as `if` or
// `a=b`.
char *shell_command(char *const *words, size_t count, enum shell_style style);
