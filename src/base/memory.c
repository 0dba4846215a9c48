#include <stddef.h>

// These shift bytes into the sign bit, which GNU C allows and the sanitizer does not.
#define ALLOW_SHIFTS __attribute__((no_sanitize("shift")))
ALLOW_SHIFTS size_t stbds_hash_bytes(void *p, size_t len, size_t seed);
ALLOW_SHIFTS static size_t stbds_siphash_bytes(void *p, size_t len, size_t seed);

// This one has an array of any length at the end of a structure, declared in the old way.
struct stbds_string_arena;
__attribute__((no_sanitize("bounds"))) char *stbds_stralloc(struct stbds_string_arena *a,
							    char *str);

#define STB_DS_IMPLEMENTATION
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

void array_free_at(void *array)
{
	arrfree(*(char **)array);
}
