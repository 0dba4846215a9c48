#include "probe/spec.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_$"
#define DIGITS "0123456789"
#define INDEX_LIMIT UINT32_MAX

struct parser {
	const char *text, *at;
};

struct ember_error *spec_error(const char *text, size_t column, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	OWNED(free) char *message = string_vformat(format, arguments);
	va_end(arguments);
	return error_new(EINVAL, "'%s', column %zu: %s", text, column, message);
}

// Skips spaces first, as everything below does.
static size_t column(struct parser *parser)
{
	parser->at += strspn(parser->at, BLANKS);
	return (size_t)(parser->at - parser->text) + 1;
}

static struct ember_error *expected(struct parser *parser, const char *what)
{
	return spec_error(parser->text, column(parser), "expected %s", what);
}

static bool take(struct parser *parser, const char *token)
{
	column(parser);
	bool is_there = strncasecmp(parser->at, token, strlen(token)) == 0;
	parser->at += is_there ? strlen(token) : 0;
	return is_there;
}

static bool is_at_end(struct parser *parser)
{
	column(parser);
	return !*parser->at;
}

// Returns the next `length` bytes without the spaces that end them, or NULL if nothing is left.
static char *take_text(struct parser *parser, size_t length)
{
	const char *start = parser->at;
	parser->at += length;
	while (length && strchr(BLANKS, start[length - 1]))
		length--;
	return length ? string_format("%.*s", (int)length, start) : NULL;
}

static char *take_name(struct parser *parser)
{
	column(parser);
	return strspn(parser->at, LETTERS) ? take_text(parser, strspn(parser->at, LETTERS DIGITS))
					   : NULL;
}

static bool take_number(struct parser *parser, uint64_t limit, uint64_t *ret)
{
	column(parser);
	char *end;
	*ret = strtoull(parser->at, &end, strncasecmp(parser->at, "0x", 2) == 0 ? 16 : 10);
	if (!strspn(parser->at, DIGITS) || *ret > limit)
		return false;
	parser->at = end;
	return true;
}

static struct ember_error *parse_item(struct parser *parser, struct item *item)
{
	item->column = column(parser);
	item->root = take_name(parser);
	if (!item->root)
		return expected(parser, "argN, a parameter, ret, stack or lbr");

	for (;;) {
		struct access access = { 0 };
		if (take(parser, ".") || take(parser, "->")) {
			access.column = column(parser);
			access.field = take_name(parser);
			if (!access.field)
				return expected(parser, "the name of a field");
		} else if (take(parser, "[")) {
			access.column = column(parser);
			if (!take_number(parser, INDEX_LIMIT, &access.index))
				return expected(parser, "an index from 0 to 4294967295");
			if (!take(parser, "]"))
				return expected(parser, "]");
		} else {
			break;
		}
		arrput(item->path, access);
	}

	if (take(parser, "/")) {
		if (is_at_end(parser) || !strchr("duxs*", tolower((unsigned char)*parser->at)))
			return expected(parser, "a format: d, u, x, s or *");
		item->format = (char)tolower((unsigned char)*parser->at++);
	}
	if ((item_is(item, "stack") || item_is(item, "lbr")) && item->format)
		return spec_error(parser->text, item->column, "%s takes no format", item->root);
	return NULL;
}

// The length of what comes before the ] that closes a bracket already open, or of all there is.
static size_t bracketed_length(const char *text)
{
	size_t length = 0;
	for (size_t depth = 1; text[length]; length++) {
		depth += text[length] == '[';
		depth -= text[length] == ']';
		if (!depth)
			break;
	}
	return length;
}

static struct ember_error *parse_user_function(struct parser *parser, struct spec *spec)
{
	column(parser);
	size_t path_length = strcspn(parser->at, "[");
	const char *colon = parser->at[path_length] ? NULL : strchr(parser->at, ':');
	spec->path = take_text(parser, colon ? (size_t)(colon - parser->at) : path_length);
	if (!spec->path)
		return expected(parser, "a path, a program or a library");
	if (!take(parser, "["))
		return expected(parser, "[FUNCTION], as in uprobe:bash[readline]");

	spec->function_column = column(parser);
	size_t length = bracketed_length(parser->at);
	// The + of `operator+` is followed by no number.
	const char *plus = memrchr(parser->at, '+', length);
	bool has_offset = plus && isdigit((unsigned char)plus[1 + strspn(plus + 1, BLANKS)]);
	spec->function = take_text(parser, has_offset ? (size_t)(plus - parser->at) : length);
	if (!spec->function)
		return expected(parser, "the name of a function");
	if (has_offset && take(parser, "+") && !take_number(parser, INDEX_LIMIT, &spec->offset))
		return expected(parser, "an offset under 4 GiB");
	return take(parser, "]") ? NULL : expected(parser, "]");
}

static struct ember_error *parse_function(struct parser *parser, struct spec *spec)
{
	spec->function_column = column(parser);
	spec->function = take_text(parser, strspn(parser->at, LETTERS DIGITS ".*?[]!^-"));
	if (!spec->function)
		return expected(parser, spec->kind == SITE_SYSCALL ? "the name of a system call"
								   : "the name of a function");
	return NULL;
}

const char *spec_kind_name(enum site_kind kind)
{
	return kind == SITE_SYSCALL ? "syscall" : kind == SITE_KERNEL ? "kprobe" : "uprobe";
}

static struct ember_error *check_length(const char *text)
{
	if (strlen(text) <= SPEC_LENGTH_LIMIT)
		return NULL;
	return error_new(E2BIG, "'%.40s...' is longer than %d bytes", text, SPEC_LENGTH_LIMIT);
}

struct ember_error *spec_parse(const char *text, struct spec *ret)
{
	*ret = (struct spec){ .text = string_copy(text) };
	struct parser parser = { text, text };
	TRY(check_length(text));

	size_t start = column(&parser);
	while (ret->kind <= SITE_USER && !take(&parser, spec_kind_name(ret->kind)))
		ret->kind++;
	if (ret->kind > SITE_USER || !take(&parser, ":"))
		return spec_error(text, start, "expected kprobe:, syscall: or uprobe:%s",
				  strcasestr(text, "retprobe:") ? "; the item ret gives the return"
								: "");
	TRY(ret->kind == SITE_USER ? parse_user_function(&parser, ret)
				   : parse_function(&parser, ret));

	if (!is_at_end(&parser) && !take(&parser, ":"))
		return expected(&parser, "a colon and items, or the end");
	while (!is_at_end(&parser)) {
		arrput(ret->items, (struct item){ 0 });
		TRY(parse_item(&parser, &arrlast(ret->items)));
		if (!is_at_end(&parser) && !take(&parser, ","))
			return expected(&parser, "a comma, or the end");
	}
	return NULL;
}

static struct ember_error *parse_operand(struct parser *parser, struct condition *condition)
{
	condition->operand_column = column(parser);
	char quote = *parser->at;
	condition->is_quoted = quote == '"' || quote == '\'';
	if (!condition->is_quoted) {
		condition->operand = take_text(parser, strcspn(parser->at, BLANKS "&|"));
		return condition->operand ? NULL : expected(parser, "a number, a name or a string");
	}

	OWNED_ARRAY char *text = NULL;
	for (parser->at++; *parser->at != quote; parser->at++) {
		char byte = *parser->at;
		if (!byte)
			return spec_error(parser->text, condition->operand_column,
					  "this quote is not closed");
		if (byte == '\\' && parser->at[1] && strchr("\"'\\nt", parser->at[1])) {
			byte = *++parser->at;
			byte = (char)(byte == 'n' ? '\n' : byte == 't' ? '\t' : byte);
		}
		arrput(text, byte);
	}
	parser->at++;
	arrput(text, '\0');
	condition->operand = string_copy(text);
	return NULL;
}

static struct ember_error *parse_condition(struct parser *parser, struct condition *condition)
{
	enum {
		UNEQUAL = ORDER_LESS | ORDER_GREATER
	};
	static const struct {
		const char *token;
		unsigned orders;
	} operators[] = {
		{ "==", ORDER_EQUAL },
		{ "=~", ORDER_EQUAL },
		{ "=", ORDER_EQUAL },
		{ "~", ORDER_EQUAL },
		{ "!=", UNEQUAL },
		{ "!~", UNEQUAL },
		{ "<=", ORDER_LESS | ORDER_EQUAL },
		{ ">=", ORDER_GREATER | ORDER_EQUAL },
		{ "<", ORDER_LESS },
		{ ">", ORDER_GREATER },
		{ "&", ORDER_OVERLAPS },
	};

	TRY(parse_item(parser, &condition->item));
	for (size_t i = 0; i < COUNT_OF(operators); i++) {
		if (take(parser, operators[i].token)) {
			condition->orders = operators[i].orders;
			condition->is_glob = strchr(operators[i].token, '~');
			return parse_operand(parser, condition);
		}
	}
	return expected(parser, "one of == != < <= > >= & ~ !~");
}

struct ember_error *conditions_parse(const char *text, struct condition **ret)
{
	struct parser parser = { text, text };
	TRY(check_length(text));
	do {
		arrput(*ret, (struct condition){ .text = string_copy(text) });
		TRY(parse_condition(&parser, &arrlast(*ret)));
	} while (take(&parser, "&&"));
	return is_at_end(&parser) ? NULL : expected(&parser, "&&, or the end");
}

static void item_deinit(struct item *item)
{
	array_each(access, item->path)
		free(access->field);
	arrfree(item->path);
	free(item->root);
}

void items_free(struct item **items)
{
	array_each(item, *items)
		item_deinit(item);
	arrfree(*items);
}

void spec_deinit(struct spec *spec)
{
	items_free(&spec->items);
	free(spec->text);
	free(spec->path);
	free(spec->function);
}

void conditions_free(struct condition **conditions)
{
	array_each(condition, *conditions) {
		item_deinit(&condition->item);
		free(condition->text);
		free(condition->operand);
	}
	arrfree(*conditions);
}

char *item_key(const struct item *item)
{
	char *key = string_copy(item->root);
	array_each(access, item->path) {
		if (access->field)
			string_append(&key, ".%s", access->field);
		else
			string_append(&key, "[%" PRIu64 "]", access->index);
	}
	return key;
}

bool item_is(const struct item *item, const char *word)
{
	return !item->path && strcmp(item->root, word) == 0;
}

bool spec_is_plain_name(const char *name)
{
	return strspn(name, LETTERS) && !name[strspn(name, LETTERS DIGITS)] &&
	       !pattern_matches("arg[0-9]*", name) && strcmp(name, "ret") != 0 &&
	       strcmp(name, "stack") != 0 && strcmp(name, "lbr") != 0;
}

bool pattern_is_glob(const char *pattern)
{
	return strpbrk(pattern, "*?[");
}

bool pattern_matches(const char *pattern, const char *name)
{
	return strcmp(pattern, name) == 0 ||
	       (pattern_is_glob(pattern) && fnmatch(pattern, name, FNM_NOESCAPE) == 0);
}
