#include "probe/spec/pattern.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

// Where the parts of an address begin. The family is first, with its low byte before its high one.
enum {
	PATH_AT = sizeof(sa_family_t),
	PORT_AT = offsetof(struct sockaddr_in, sin_port),
	IP4_AT = offsetof(struct sockaddr_in, sin_addr),
	IP6_AT = offsetof(struct sockaddr_in6, sin6_addr),
};

static bool put_string(struct pattern *pattern, size_t at, const char *text, bool is_glob)
{
	if (at + strlen(text) >= PATTERN_SIZE)
		return false;
	for (; *text; text++) {
		bool is_wild = is_glob && strchr("*?", *text);
		text += is_glob && text[0] == '\\' && text[1] && strchr("*?", text[1]);
		pattern->tokens[at++] = !is_wild       ? (uint8_t)*text
					: *text == '*' ? TOKEN_ANY_BYTES
						       : TOKEN_ANY_BYTE;
	}
	pattern->tokens[at] = TOKEN_END;
	return true;
}

bool pattern_of_string(const char *text, bool is_glob, struct pattern *ret)
{
	*ret = (struct pattern){ 0 };
	return put_string(ret, 0, text, is_glob);
}

// Makes `size` tokens of a decimal number, high byte first, or of a star.
static bool put_number(uint16_t *tokens, size_t size, const char *text)
{
	bool is_any = strcmp(text, "*") == 0;
	unsigned long number = strtoul(text, NULL, 10);
	for (size_t i = size; i-- > 0; number >>= 8)
		tokens[i] = is_any ? TOKEN_ANY_BYTE : (uint8_t)number;
	return is_any || (*text && !text[strspn(text, "0123456789")] && !number);
}

static bool put_ip4(struct pattern *pattern, char *host)
{
	const char *part = "";
	for (size_t i = 0; i < sizeof(struct in_addr); i++) {
		// A final star stands for all that are left.
		if (!host && strcmp(part, "*") != 0)
			return false;
		part = strsep(&host, ".") ?: part;
		if (!put_number(&pattern->tokens[IP4_AT + i], 1, part))
			return false;
	}
	pattern->tokens[0] = AF_INET;
	pattern->tokens[IP4_AT + sizeof(struct in_addr)] = TOKEN_END;
	return !host;
}

// The host is in brackets. Its flow label and scope may be any.
static bool put_ip6(struct pattern *pattern, char *host)
{
	struct in6_addr address;
	char *last = host + strlen(host) - 1;
	if (*last != ']')
		return false;
	*last = '\0';
	if (inet_pton(AF_INET6, host + 1, &address) != 1)
		return false;
	pattern->tokens[0] = AF_INET6;
	for (size_t i = IP4_AT; i < IP6_AT; i++)
		pattern->tokens[i] = TOKEN_ANY_BYTE;
	for (size_t i = 0; i < sizeof(address); i++)
		pattern->tokens[IP6_AT + i] = address.s6_addr[i];
	return put_string(pattern, IP6_AT + sizeof(address), "*", true);
}

bool pattern_of_address(const char *text, bool is_glob, struct pattern *ret)
{
	*ret = (struct pattern){ 0 };
	if (*text == '/' || *text == '@') {
		// An abstract name begins with a NUL.
		bool is_abstract = *text == '@';
		ret->tokens[0] = AF_UNIX;
		return put_string(ret, PATH_AT + is_abstract, text + is_abstract, is_glob);
	}
	if (!is_glob && strchr(text, '*'))
		return false;

	OWNED(free) char *host = string_copy(text);
	char *colon = strchr(strchr(host, ']') ?: host, ':');
	if (colon)
		*colon = '\0';
	if (!put_number(&ret->tokens[PORT_AT], sizeof(in_port_t), colon ? colon + 1 : "*"))
		return false;
	if (strcmp(host, "*") != 0)
		return *host == '[' ? put_ip6(ret, host) : put_ip4(ret, host);
	ret->tokens[0] = TOKEN_IP_FAMILY;
	return colon && put_string(ret, IP4_AT, "*", true);
}
