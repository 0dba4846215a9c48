#include "base/memory.h"

static void *or_abort(void *memory)
{
	if (!memory)
		abort();
	return memory;
}

void *memory_zeroed(size_t count, size_t size)
{
	return or_abort(calloc(count ?: 1, size));
}

void *memory_resize(void *memory, size_t size)
{
	return or_abort(realloc(memory, size ?: 1));
}

char *string_copy(const char *text)
{
	return or_abort(strdup(text));
}

char *string_vformat(const char *format, va_list arguments)
{
	char *text;
	return or_abort(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *string_format(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = string_vformat(format, arguments);
	va_end(arguments);
	return text;
}

void string_append(char **text, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	OWNED(free) char *before = *text;
	OWNED(free) char *added = string_vformat(format, arguments);
	va_end(arguments);
	*text = string_format("%s%s", before ?: "", added);
}

FILE *memory_stream(char **text, size_t *size)
{
	return or_abort(open_memstream(text, size));
}

void strings_free(struct string_array *strings)
{
	array_each(string, *strings)
		free(*string);
	array_free(strings);
}
