#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>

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

// Writes a character as UTF-8, and returns the end of it.
static char *put_character(char *out, uint32_t code)
{
	static const uint8_t first_bits[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	*out++ = (char)(first_bits[more] | code >> 6 * more);
	while (more--)
		*out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
	return out;
}

// Reads an escape such as "$LT$" or "$uf6$". Returns its length, or 0 if there is none.
static size_t read_rust_escape(const char *text, uint32_t *ret)
{
	static const struct {
		const char *escape;
		uint8_t sign;
	} signs[] = { { "$SP$", '@' }, { "$BP$", '*' }, { "$RF$", '&' }, { "$LT$", '<' },
		      { "$GT$", '>' }, { "$LP$", '(' }, { "$RP$", ')' }, { "$C$", ',' } };
	for (size_t i = 0; i < COUNT_OF(signs); i++) {
		*ret = signs[i].sign;
		if (strncmp(text, signs[i].escape, strlen(signs[i].escape)) == 0)
			return strlen(signs[i].escape);
	}

	size_t digits = strncmp(text, "$u", 2) == 0 ? strspn(text + 2, "0123456789abcdef") : 0;
	if (!digits || digits > 6 || text[2 + digits] != '$')
		return 0;
	*ret = (uint32_t)strtoul(text + 2, NULL, 16);
	bool is_control = *ret < 0x20 || (*ret >= 0x7f && *ret < 0xa0);
	bool is_character = *ret < 0xd800 || (*ret > 0xdfff && *ret <= 0x10ffff);
	return is_character && !is_control ? digits + 3 : 0;
}

// In Rust's older mangling, libiberty stops decoding a part of a path at its first letter outside
// ASCII. This decodes what is left, in place, since no escape is shorter than what it stands for.
static void finish_rust_escapes(char *name)
{
	char *out = strchr(name, '$');
	if (!out)
		return;
	for (const char *at = out; *at;) {
		uint32_t code;
		size_t length = read_rust_escape(at, &code);
		if (length) {
			out = put_character(out, code);
			at += length;
		} else if (at[0] == '.' && at[1] == '.') {
			*out++ = ':';
			*out++ = ':';
			at += 2;
		} else {
			*out++ = *at++;
		}
	}
	*out = '\0';
}

char *demangle(const char *symbol)
{
	OWNED(free) char *bare = string_copy(symbol);
	bare[strcspn(bare, "@")] = '\0';
	const char *suffix = strcmp(symbol + strlen(bare), "@plt") == 0 ? "@plt" : "";

	// Rust's older names are also valid C++ ones, so it goes first.
	struct output output;
	bool is_rust = bare[0] == '_' && run(rust_demangle_callback, bare, &output);
	if (is_rust && bare[1] == 'Z')
		finish_rust_escapes(output.text);
	bool is_mangled =
		is_rust || (bare[0] == '_' && run(cplus_demangle_v3_callback, bare, &output));
	if (*suffix)
		return string_format("%s%s", is_mangled ? output.text : bare, suffix);
	return is_mangled ? string_copy(output.text) : TAKE(bare);
}
