#include "base/text.h"

#include <string.h>

#include "base/memory.h"

size_t text_decode(const char *text, uint32_t *ret)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };

	const unsigned char *bytes = (const unsigned char *)text;
	*ret = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;

	size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
	*ret &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*ret = *ret << 6 | (bytes[i] & 0x3f);
	}
	bool surrogate = *ret >= 0xd800 && *ret <= 0xdfff;
	return *ret < smallest[length] || *ret > 0x10ffff || surrogate ? 0 : length;
}

bool text_is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

// Escapes NULs and invalid bytes, controls if asked, and puts a backslash before the characters of
// `also`. Inside double quotes, the commonest controls get their short names. `bytes[size]` is a
// NUL.
static char *escape_bytes(const char *bytes, size_t size, bool controls, const char *also)
{
	static const char named[] = "\n\t\r";
	char *text = memory_resize(NULL, 4 * size + 1), *out = text;
	for (const unsigned char *in = (const unsigned char *)bytes, *end = in + size; in < end;) {
		if (*in >= ' ' && *in < 0x7f && !*also) {
			*out++ = (char)*in++;
			continue;
		}
		uint32_t code;
		size_t length = text_decode((const char *)in, &code);
		const char *name = *in && strchr(also, '"') ? strchr(named, *in) : NULL;
		if (name) {
			out += sprintf(out, "\\%c", "ntr"[name - named]);
			in++;
		} else if (!length || !code || (controls && text_is_control(code))) {
			out += sprintf(out, "\\x%02x", *in++);
		} else {
			if (*also && strchr(also, *in))
				*out++ = '\\';
			while (length--)
				*out++ = (char)*in++;
		}
	}
	*out = '\0';
	return memory_resize(text, (size_t)(out - text) + 1);
}

static char *escape(const char *bytes, bool controls, const char *also)
{
	return escape_bytes(bytes, strlen(bytes), controls, also);
}

static char *terminated(const void *bytes, size_t size)
{
	return memcpy(memory_zeroed(size + 1, 1), bytes, size);
}

char *text_valid(const char *bytes)
{
	return escape(bytes, false, "");
}

char *text_printable(const char *bytes)
{
	return escape(bytes, true, "");
}

char *text_of_bytes(const void *bytes, size_t size)
{
	OWNED(free) char *copy = terminated(bytes, size);
	return escape_bytes(copy, size, false, "");
}

char *text_c_string(const void *bytes, size_t size)
{
	OWNED(free) char *copy = terminated(bytes, size);
	OWNED(free) char *escaped = escape_bytes(copy, size, true, "\\\"");
	return string_format("\"%s\"", escaped);
}

char *text_escaped(const char *bytes, const char *also)
{
	return escape(bytes, true, also);
}

char *text_original(const char *valid)
{
	char *bytes = string_copy(valid), *out = bytes;
	for (const char *in = valid; *in;) {
		if (in[0] == '\\' && in[1] == 'x' && in[2] && strchr("89abcdef", in[2]) && in[3] &&
		    strchr("0123456789abcdef", in[3])) {
			*out++ = (char)strtoul((char[]){ in[2], in[3], '\0' }, NULL, 16);
			in += 4;
		} else {
			*out++ = *in++;
		}
	}
	*out = '\0';
	// Bytes that make up a character would not have been escaped.
	OWNED(free) char *again = text_valid(bytes);
	if (strcmp(again, valid) != 0)
		stpcpy(bytes, valid);
	return bytes;
}
