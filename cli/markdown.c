#include "markdown.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/text.h"
#include "display.h"

#define CODE_WIDTH 100

// A character reference is never syntax.
static char *escaped(const char *text, const char *harmless)
{
	char *result = NULL;
	size_t size;
	FILE *out = memory_stream(&result, &size);
	for (; *text; text++)
		if (ispunct((unsigned char)*text) && !strchr(harmless, *text))
			fprintf(out, "&#%d;", *text);
		else
			fputc(*text, out);
	fclose(out);
	return result;
}

char *markdown_code(const char *text)
{
	OWNED(free) char *printable = text_printable(text);
	OWNED(free) char *shortened = display_shortened(printable, CODE_WIDTH);
	// Backticks keep the source readable, but readers differ on how these end a span or a cell.
	if (*shortened && !strpbrk(shortened, "`|\\<>"))
		return string_format("`%s`", shortened);
	OWNED(free) char *safe = escaped(shortened, ",/-=");
	return string_format("<code>%s</code>", safe);
}

char *markdown_function(const char *name)
{
	OWNED(free) char *printable = text_printable(name);
	OWNED(free) char *shortened = display_function(printable, CODE_WIDTH);
	return markdown_code(shortened);
}

void markdown_warning(const char *text)
{
	OWNED(free) char *printable = text_printable(text);
	OWNED(free) char *safe = escaped(printable, ",;%()/-'");
	printf("\n> **Warning:** %s\n", safe);
}

void markdown_paragraph(const char *text)
{
	OWNED(free) char *printable = text_printable(text);
	OWNED(free) char *safe = escaped(printable, ",;-'");
	printf("%s\n\n", safe);
}
