// A cursor in the text of a spec or a condition. Each kind of site reads its own part of a spec
// with it. Spaces between tokens are skipped, and an error names the column.
#pragma once

#include "probe/spec/spec.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$"
#define DIGITS "0123456789"

struct parser {
	const char *text, *at;
};

// Moves to the next token, and returns its column, which counts from 1.
size_t parser_column(struct parser *parser);
bool parser_is_at_end(struct parser *parser);

// The error "expected WHAT", at the next token.
struct ember_error *parser_expected(struct parser *parser, const char *what);

// Each passes over something if it comes next. A token matches in either case.
bool parser_take(struct parser *parser, const char *token);
bool parser_take_number(struct parser *parser, uint64_t limit, uint64_t *ret);

// These give an identifier, or the next `length` bytes without the spaces that end them. The caller
// frees the result, which is NULL if it would be empty.
char *parser_take_name(struct parser *parser);
char *parser_take_text(struct parser *parser, size_t length);

// Reads a name or a glob as the spec's function, or fails with "expected WHAT".
struct ember_error *parser_take_function(struct parser *parser, struct spec *spec,
					 const char *what);
