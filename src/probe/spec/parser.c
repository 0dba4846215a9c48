#include "probe/spec/parser.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

size_t parser_column(struct parser *parser)
{
	parser->at += strspn(parser->at, BLANKS);
	return (size_t)(parser->at - parser->text) + 1;
}

struct ember_error *parser_expected(struct parser *parser, const char *what)
{
	return spec_error(parser->text, parser_column(parser), "expected %s", what);
}

bool parser_take(struct parser *parser, const char *token)
{
	parser_column(parser);
	bool is_there = strncasecmp(parser->at, token, strlen(token)) == 0;
	parser->at += is_there ? strlen(token) : 0;
	return is_there;
}

bool parser_is_at_end(struct parser *parser)
{
	parser_column(parser);
	return !*parser->at;
}

char *parser_take_text(struct parser *parser, size_t length)
{
	const char *start = parser->at;
	parser->at += length;
	while (length && strchr(BLANKS, start[length - 1]))
		length--;
	return length ? string_format("%.*s", (int)length, start) : NULL;
}

char *parser_take_name(struct parser *parser)
{
	parser_column(parser);
	return strspn(parser->at, LETTERS)
		       ? parser_take_text(parser, strspn(parser->at, LETTERS DIGITS))
		       : NULL;
}

bool parser_take_number(struct parser *parser, uint64_t limit, uint64_t *ret)
{
	parser_column(parser);
	char *end;
	*ret = strtoull(parser->at, &end, strncasecmp(parser->at, "0x", 2) == 0 ? 16 : 10);
	if (!strspn(parser->at, DIGITS) || *ret > limit)
		return false;
	parser->at = end;
	return true;
}

struct ember_error *parser_take_function(struct parser *parser, struct spec *spec, const char *what)
{
	spec->function_column = parser_column(parser);
	spec->function = parser_take_text(parser, strspn(parser->at, LETTERS DIGITS ".*?[]!^-"));
	return spec->function ? NULL : parser_expected(parser, what);
}
