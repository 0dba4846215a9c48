#include "capture/tasks/titles.h"

#include "base/memory.h"

// Some programs pad a title with spaces. One that is too long ends with its last whole word, since
// redaction may not know a secret by its first part.
static char *tidy(const char *text)
{
	size_t length = strnlen(text, TITLE_SIZE - 1);
	bool is_cut = length == TITLE_SIZE - 1 && text[length - 1] != ' ';
	while (is_cut && length && text[length - 1] != ' ')
		length--;
	while (length && text[length - 1] == ' ')
		length--;
	return length ? string_format("%.*s%s", (int)length, text, is_cut ? " ..." : "") : NULL;
}

char *title_from_change(const char *original, const char *text)
{
	size_t length = strnlen(text, TITLE_SIZE - 1);
	// dirname() cuts its argument short at a slash.
	bool is_original =
		original && strncmp(original, text, length) == 0 &&
		(length == TITLE_SIZE - 1 || !original[length] || original[length] == '/');
	return is_original ? NULL : tidy(text);
}

// A title is one string, with padding over the rest of the old arguments. Redis and libbsd leave a
// dot in the padding. A title that has outgrown the arguments has no padding, but has spaces.
char *title_from_arguments(struct string_list arguments, const char *program_path)
{
	if (!arguments.size)
		return NULL;
	const char *first = arguments.bytes, *end = first + arguments.size;
	const char *rest = first + strlen(first) + 1;
	for (const char *at = rest; at < end; at++)
		if (*at && (at == rest || *at != '.'))
			return NULL;

	bool is_path = !strstr(first, ": ") && strcmp(basename(first), basename(program_path)) == 0;
	return !is_path && (rest < end || strchr(first, ' ')) ? tidy(first) : NULL;
}
