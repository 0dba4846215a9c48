#include "base/text.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

// Returns the length of the UTF-8 character at `bytes`, or 0 if there is none.
static size_t decode(const unsigned char *bytes, uint32_t *ret)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };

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

// C0 and C1 controls, what reorders or breaks a line, and the two characters that XML forbids.
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

// Escapes invalid bytes, controls if asked, and puts a backslash before the characters of `also`.
static char *escape(const char *bytes, bool controls, const char *also)
{
	char *text = memory_resize(NULL, 4 * strlen(bytes) + 1), *out = text;
	for (const unsigned char *in = (const unsigned char *)bytes; *in;) {
		uint32_t code;
		size_t length = decode(in, &code);
		if (!length || (controls && is_control(code))) {
			out += sprintf(out, "\\x%02x", *in++);
			continue;
		}
		if (*also && strchr(also, *in))
			*out++ = '\\';
		while (length--)
			*out++ = (char)*in++;
	}
	*out = '\0';
	return memory_resize(text, (size_t)(out - text) + 1);
}

char *text_valid(const char *bytes)
{
	return escape(bytes, false, "");
}

char *text_printable(const char *bytes)
{
	return escape(bytes, true, "");
}

char *text_shell_word(const char *bytes)
{
	static const char bare[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				   "0123456789_-+=/.,:@%";
	if (*bytes && !bytes[strspn(bytes, bare)])
		return string_copy(bytes);

	OWNED(free) char *printable = text_printable(bytes);
	if (strcmp(printable, bytes) == 0 && !strchr(bytes, '\''))
		return string_format("'%s'", bytes);

	OWNED(free) char *escaped = escape(bytes, true, "\\'");
	return string_format("$'%s'", escaped);
}

char *text_shell_command(char *const *arguments, size_t count)
{
	OWNED_ARRAY char *line = NULL;
	for (size_t i = 0; i < count; i++) {
		OWNED(free) char *word = text_shell_word(arguments[i]);
		size_t length = strlen(word);
		if (i)
			arrput(line, ' ');
		memcpy(arraddnptr(line, length), word, length);
	}
	arrput(line, '\0');
	return string_copy(line);
}
