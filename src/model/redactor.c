// Each rule marks bytes in a mask that is as long as the text, so rules that overlap do no harm.
#include "model/redactor.h"

#include <errno.h>
#include <regex.h>
#include <strings.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "model/secret_names.h"

#define REDACTED "[redacted]"
#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "_.-"

// A shorter value, such as "true", would be found in much that is no secret.
#define SHORTEST_KNOWN 8
#define KNOWN_LIMIT 256
#define SHORTEST_TOKEN 20

struct redactor {
	ARRAY(regex_t *) patterns;
	struct string_array known;
};

struct draft {
	struct redactor *redactor;
	const char *text, *end, *first_equals;
	bool *mask;
	bool is_one_word;
};

struct redactor *redactor_create(void)
{
	return NEW(struct redactor);
}

void redactor_destroy(struct redactor *redactor)
{
	if (!redactor)
		return;
	array_each(pattern, redactor->patterns) {
		regfree(*pattern);
		free(*pattern);
	}
	array_free(&redactor->patterns);
	strings_free(&redactor->known);
	free(redactor);
}

struct ember_error *redactor_add_pattern(struct redactor *redactor, const char *pattern)
{
	OWNED(free) regex_t *compiled = NEW(regex_t);
	int code = regcomp(compiled, pattern, REG_EXTENDED);
	if (code) {
		char reason[100];
		regerror(code, compiled, reason, sizeof(reason));
		return error_new(EINVAL, "'%s' is not an extended regular expression: %s", pattern,
				 reason);
	}
	array_push(&redactor->patterns, TAKE(compiled));
	return NULL;
}

static const char *hide(struct draft *draft, const char *start, const char *end)
{
	memset(draft->mask + (start - draft->text), true, (size_t)(end - start));
	return end;
}

static bool is_quote(char character)
{
	return character == '"' || character == '\'';
}

static void remember(struct redactor *redactor, const char *start, const char *end)
{
	if (end - start > 2 && is_quote(*start) && end[-1] == *start)
		start++, end--;
	// A path or a variable only says where the secret is.
	if (end - start < SHORTEST_KNOWN || strchr("/.~$", *start) ||
	    redactor->known.count == KNOWN_LIMIT)
		return;
	OWNED(free) char *value = string_format("%.*s", (int)(end - start), start);
	array_each(known, redactor->known)
		if (strcmp(*known, value) == 0)
			return;
	array_push(&redactor->known, TAKE(value));
}

// The end of a shell's word. In a script that is itself quoted, the quotes have backslashes.
static const char *scan_word(const char *at, bool ends_with_quote)
{
	char quote = 0;
	bool is_quote_escaped = false;
	for (; *at && (quote || !strchr(BLANKS ";&|", *at)); at++) {
		bool is_escaped = at[0] == '\\' && at[1];
		at += is_escaped;
		if (!quote && is_quote(*at)) {
			quote = *at;
			is_quote_escaped = is_escaped;
		} else if (*at == quote && is_escaped == is_quote_escaped) {
			quote = 0;
			if (ends_with_quote)
				return at + 1;
		}
	}
	return at;
}

static const char *end_of_word(const char *at)
{
	return scan_word(at, false);
}

static const char *end_of_value(const struct draft *draft, const char *name, const char *value)
{
	// One argument may also be --option=NAME=VALUE.
	if (draft->is_one_word &&
	    (name == draft->text || (draft->text[0] == '-' && name - 1 == draft->first_equals)))
		return draft->end;
	if (name == draft->text)
		return end_of_word(value);
	// The whole definition may be quoted, as in 'PASSWORD=a b'.
	if (!is_quote(name[-1]))
		return end_of_word(value);
	// In JSON, the name has quotes of its own.
	if (memchr(name, name[-1], (size_t)(value - name)))
		return scan_word(value, true);
	while (*value && *value != name[-1])
		value += 1 + (value[0] == '\\' && value[1]);
	return value;
}

// Passes blanks, and a shell's continuation lines.
static const char *next_word(const char *at)
{
	while (*at == ' ' || *at == '\t' || (at[0] == '\\' && at[1] == '\n'))
		at += 1 + (*at == '\\');
	return at;
}

// A key is often given as the name of its file.
static bool is_file_name(const char *start, const char *end)
{
	static const char *const extensions[] = { ".pem",  ".key", ".crt", ".der", ".p12", ".jks",
						  ".json", ".txt", ".asc", ".gpg", ".pub" };
	for (size_t i = 0; i < COUNT_OF(extensions); i++) {
		size_t length = strlen(extensions[i]);
		if ((size_t)(end - start) > length &&
		    strncmp(end - length, extensions[i], length) == 0 &&
		    !memchr(start, ' ', (size_t)(end - start)))
			return true;
	}
	return false;
}

// Returns where the value that belongs to a name begins, or NULL if it is no secret.
static const char *find_secret_value(const char *name, const char *after, enum secrecy secrecy)
{
	// CMake writes NAME:TYPE=VALUE.
	const char *equals =
		*after == ':' ? after + 1 + strspn(after + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") : after;
	if (secrecy && *equals == '=')
		return equals + 1;
	if (secrecy != NAME_IS_SECRET)
		return NULL;
	size_t length = (size_t)(after - name);
	after += strspn(after, "\\\"'");
	const char *next = next_word(after);
	if (*next == '=' || (*next == ':' && next[1] != ':'))
		return next + 1 + strspn(next + 1, " \t");
	return name_takes_secret(name, length) && next > after && *next != '-' ? next : NULL;
}

static bool is_named(const char *name, size_t length, const char *wanted)
{
	return length == strlen(wanted) && strncasecmp(name, wanted, length) == 0;
}

static bool takes_login(const char *name, size_t length)
{
	// curl's -u may end a cluster of short options.
	bool is_short = length >= 2 && length <= 6 && name[0] == '-' && name[1] != '-' &&
			name[length - 1] == 'u';
	return is_short || is_named(name, length, "--user") ||
	       is_named(name, length, "--proxy-user");
}

// Hides the password of USER:PASSWORD. Docker's -u takes the numbers of a user and a group.
static const char *hide_login(struct draft *draft, const char *start, const char *end)
{
	const char *colon = memchr(start, ':', (size_t)(end - start));
	return colon && start + strspn(start, DIGITS ":") < end ? hide(draft, colon + 1, end) : end;
}

static bool is_token(const char *name, size_t length)
{
	static const char *const prefixes[] = { "ghp_",	 "gho_",	"ghu_",	    "ghs_",
						"ghr_",	 "github_pat_", "glpat-",   "xoxb-",
						"xoxp-", "AKIA",	"ASIA",	    "AIza",
						"npm_",	 "pypi-",	"sk_live_", "eyJ" };
	bool has_capital_or_digit =
		strspn(name + 4 * (length > 4), "abcdefghijklmnopqrstuvwxyz_-.") + 4 < length;
	for (size_t i = 0;
	     length >= SHORTEST_TOKEN && has_capital_or_digit && i < COUNT_OF(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

// Applies the rules that begin with a name, and returns how far they have read.
static const char *follow_name(struct draft *draft, const char *name, size_t length)
{
	const char *after = name + length;
	// In a path, a URL's two slashes have become one.
	if (strncmp(after, ":/", 2) == 0) {
		const char *user = after + 2 + (after[2] == '/'),
			   *at = memrchr(user, '@', strcspn(user, "/" BLANKS));
		// Over HTTP, a token often stands in place of the user.
		if (!at ||
		    !(memchr(user, ':', (size_t)(at - user)) || memmem(name, length, "http", 4)))
			return after;
		remember(draft->redactor, user, at);
		return hide(draft, user, at);
	}
	// It is part of a path, unless it is an option as Windows writes them.
	if (name > draft->text + 1 && name[-1] == '/')
		return after;
	if (is_token(name, length))
		return hide(draft, name, after);
	if (*after == ' ' && is_named(name, length, "Bearer"))
		return hide(draft, after + 1, end_of_word(after + 1));
	if ((*after == ' ' || *after == '=') && takes_login(name, length)) {
		const char *login = next_word(after + 1);
		if (login[strspn(login, NAME_CHARACTERS "'\"\\@")] == ':')
			return hide_login(draft, login, end_of_word(login));
	}
	if (*after == ':' && strncmp(name, "-u", 2) == 0)
		return hide_login(draft, name + 2, end_of_word(after));

	enum secrecy secrecy = name_secrecy(name, length);
	const char *value = find_secret_value(name, after, secrecy);
	if (!value)
		return after;
	const char *end = end_of_value(draft, name, value);
	if (is_file_name(value, end))
		return end;
	if (secrecy == NAME_IS_SECRET)
		remember(draft->redactor, value, end);
	// In "Authorization: Basic abc", the scheme comes first.
	if (*after == ':' && *end == ' ' && is_named(name, length, "Authorization"))
		end = end_of_word(end + 1);
	return hide(draft, value, end);
}

static struct draft draft_begin(struct redactor *redactor, const char *text, bool is_one_word)
{
	size_t size = strlen(text);
	struct draft draft = { redactor,
			       text,
			       text + size,
			       strchr(text, '='),
			       memory_zeroed(size + 1, sizeof(bool)),
			       is_one_word };
	for (const char *at = text; at < draft.end;) {
		size_t length = strspn(at, NAME_CHARACTERS);
		at = length ? follow_name(&draft, at, length) : at + 1;
	}
	return draft;
}

static char *draft_finish(struct draft *draft)
{
	const char *text = draft->text;
	regoff_t size = (regoff_t)(draft->end - text);
	array_each(known, draft->redactor->known) {
		size_t length = strlen(*known);
		for (const char *at = text;
		     (at = memmem(at, (size_t)(draft->end - at), *known, length));)
			at = hide(draft, at, at + length);
	}
	array_each(pattern, draft->redactor->patterns) {
		for (regmatch_t match = { 0, size };
		     match.rm_so < size && regexec(*pattern, text, 1, &match, REG_STARTEND) == 0;
		     match = (regmatch_t){ match.rm_eo + (match.rm_eo == match.rm_so), size })
			hide(draft, text + match.rm_so, text + match.rm_eo);
	}

	struct char_array result = { 0 };
	for (regoff_t i = 0; i <= size; i++) {
		if (!draft->mask[i])
			array_push(&result, text[i]);
		else if (!i || !draft->mask[i - 1])
			memcpy(array_extend(&result, sizeof(REDACTED) - 1), REDACTED,
			       sizeof(REDACTED) - 1);
	}
	free(draft->mask);
	return result.items;
}

char *redact_argument(struct redactor *redactor, const char *argument)
{
	struct draft draft = draft_begin(redactor, argument, true);
	return draft_finish(&draft);
}

char *redact_line(struct redactor *redactor, const char *line)
{
	struct draft draft = draft_begin(redactor, line, false);
	return draft_finish(&draft);
}

char *redact_unquoted(struct redactor *redactor, const char *line)
{
	char *safe = redact_line(redactor, line), *first = strstr(safe, REDACTED);
	if (first)
		first[sizeof(REDACTED) - 1] = '\0';
	return safe;
}

char *redact_title(const char *line)
{
	OWNED(redactor_destroy) struct redactor *redactor = redactor_create();
	return redact_line(redactor, line);
}

// Begins on an argument that may be the value of the option before it.
static struct draft draft_after(struct redactor *redactor, const char *option, const char *argument)
{
	size_t length = strlen(option);
	bool is_option = option[0] == '-' && strspn(option, NAME_CHARACTERS) == length;
	bool is_script = is_option && option[1] != '-' && option[length - 1] == 'c';
	struct draft draft = draft_begin(redactor, argument, !is_script);
	const char *name = strrchr(option, ':') ? strrchr(option, ':') + 1 : option;
	if (!name[strspn(name, NAME_CHARACTERS)] && name_takes_secret(name, strlen(name)) &&
	    argument[0] != '-' && !is_file_name(argument, draft.end))
		remember(redactor, argument, hide(&draft, argument, draft.end));
	else if (is_option && takes_login(option, length))
		hide_login(&draft, argument, draft.end);
	return draft;
}

struct string_array redact_arguments(struct redactor *redactor, char *const *arguments,
				     size_t count)
{
	// All are read before any is finished, so a value is hidden even before its name.
	OWNED_ARRAY ARRAY(struct draft) drafts = { 0 };
	for (size_t i = 0; redactor && i < count; i++)
		array_push(&drafts, draft_after(redactor, i ? arguments[i - 1] : "", arguments[i]));
	struct string_array results = { 0 };
	for (size_t i = 0; i < count; i++)
		array_push(&results,
			   redactor ? draft_finish(&drafts.items[i]) : string_copy(arguments[i]));
	return results;
}

// Decodes the JSON string at `*at`, and moves past it.
static char *take_json_string(const char **at)
{
	const char *start = (*at)++;
	while (**at && **at != '"')
		*at += 1 + ((*at)[0] == '\\' && (*at)[1]);
	*at += **at == '"';
	OWNED(json_decref)
	json_t *string = json_loadb(start, (size_t)(*at - start), JSON_DECODE_ANY, NULL);
	return string_copy(json_string_value(string) ?: "");
}

// Only the strings are decoded, since Jansson cannot hold the largest unsigned numbers.
char *redact_json(struct redactor *redactor, const char *text)
{
	char *result = NULL;
	size_t size;
	FILE *out = memory_stream(&result, &size);
	OWNED(free) char *before = string_copy(""); // a key, or the item before in an array
	for (const char *at = text; *at;) {
		if (*at != '"') {
			fputc(*at++, out);
			continue;
		}
		bool has_key = at > text && at[-1] == ':';
		OWNED(free) char *string = take_json_string(&at);
		struct draft draft = draft_after(redactor, before, *at == ':' ? "" : string);
		if (has_key && name_secrecy(before, strlen(before)) == NAME_IS_SECRET)
			hide(&draft, draft.text, draft.end);
		OWNED(free) char *redacted = draft_finish(&draft);
		json_write_text(*at == ':' ? string : redacted, out);
		SWAP(before, string);
	}
	fclose(out);
	return result;
}
