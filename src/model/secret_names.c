#include "model/secret_names.h"

#include <ctype.h>
#include <strings.h>

#include "base/memory.h"

struct word {
	const char *start;
	size_t length;
};

// `list` ends with NULL.
static bool is_among(struct word word, const char *const *list, bool may_have_prefix)
{
	for (; *list; list++) {
		size_t length = strlen(*list);
		if ((word.length == length || (may_have_prefix && word.length > length)) &&
		    strncasecmp(word.start + word.length - length, *list, length) == 0)
			return true;
	}
	return false;
}

static bool is_secret_word(struct word word)
{
	static const char *const words[] = { "key",  "keys",	      "pass",	"pwd", "pw",
					     "auth", "authorization", "cookie", "pat", "sig",
					     "jwt",  "signature",     "creds",	NULL };
	// These are often run together with the word before, as in PGPASSWORD.
	static const char *const endings[] = {
		"token",      "tokens",	    "password",	 "passwd",	"passphrase",
		"secret",     "secrets",    "apikey",	 "accesskey",	"secretkey",
		"privatekey", "credential", "storepass", "credentials", "keypass",
		"sshpass",    "sshkey",	    "dbpass",	 "requirepass", NULL
	};
	return is_among(word, words, false) || is_among(word, endings, true);
}

// Words are parted by punctuation, digits, or a capital after a small letter.
static struct word take_word(const char **at, const char *end)
{
	while (*at < end && !isalpha((unsigned char)**at))
		++*at;
	const char *start = *at;
	while (*at < end && isalpha((unsigned char)**at) &&
	       !(*at > start && isupper((unsigned char)**at) && islower((unsigned char)(*at)[-1])))
		++*at;
	return (struct word){ start, (size_t)(*at - start) };
}

enum secrecy name_secrecy(const char *name, size_t length)
{
	static const char *const places[] = { "file", "path", "dir", "sock", "stdin", "fd", NULL };
	const char *end = name + length;
	// The first is the shell's working directory.
	if ((length == 3 && strncmp(name, "PWD", 3) == 0) || strncmp(name, "--no-", 5) == 0)
		return NAME_IS_HARMLESS;
	if (length > 2 && strncmp(name, "-D", 2) == 0)
		name += 2;

	enum secrecy secrecy = NAME_IS_HARMLESS;
	struct word last = { 0 };
	for (struct word word; (word = take_word(&name, end)).length; last = word)
		secrecy = is_secret_word(word) ? NAME_IS_SECRET
			  : secrecy	       ? NAME_MAY_BE_SECRET
					       : NAME_IS_HARMLESS;
	return secrecy && is_among(last, places, true) ? NAME_IS_HARMLESS : secrecy;
}

bool name_takes_secret(const char *name, size_t length)
{
	bool is_option = length > 2 && name[0] == '-' && !isupper((unsigned char)name[1]) &&
			 !strchr("flm", name[1]);
	// These are set by `npm config set` and `aws configure set`.
	bool is_setting =
		length && name[0] != '-' && !memchr(name, '.', length) &&
		(memmem(name, length, "_auth", 5) == name || memmem(name, length, "secret_", 7));
	return (is_option || is_setting) && name_secrecy(name, length) == NAME_IS_SECRET;
}
