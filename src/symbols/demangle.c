#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>

#include "base/memory.h"

// Back-references let a short symbol stand for a name of exponential length.
#define NAME_SIZE_LIMIT 16384

struct output {
	jmp_buf too_long;
	size_t length;
	char text[NAME_SIZE_LIMIT];
};

static void append(const char *text, size_t length, void *context)
{
	struct output *output = context;
	if (length >= sizeof(output->text) - output->length)
		longjmp(output->too_long, 1);
	memcpy(output->text + output->length, text, length);
	output->length += length;
	output->text[output->length] = '\0';
}

static bool run(int (*demangler)(const char *, int, demangle_callbackref, void *),
		const char *symbol, struct output *output)
{
	output->length = 0;
	if (setjmp(output->too_long))
		return false;
	return demangler(symbol, DMGL_ANSI, append, output) && output->length;
}

char *demangle(const char *symbol)
{
	OWNED(free) char *bare = string_format("%.*s", (int)strcspn(symbol, "@"), symbol);
	const char *suffix = strcmp(symbol + strlen(bare), "@plt") == 0 ? "@plt" : "";

	// Rust's older names are also valid C++ ones, so it goes first.
	struct output output;
	bool is_mangled = bare[0] == '_' && (run(rust_demangle_callback, bare, &output) ||
					     run(cplus_demangle_v3_callback, bare, &output));
	return string_format("%s%s", is_mangled ? output.text : bare, suffix);
}
