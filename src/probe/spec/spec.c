#include "probe/spec/spec.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "probe/sites/site.h"
#include "probe/spec/parser.h"

#define INDEX_LIMIT UINT32_MAX

struct ember_error *spec_error(const char *text, size_t column, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	OWNED(free) char *message = string_vformat(format, arguments);
	va_end(arguments);
	return error_new(EINVAL, "'%s', column %zu: %s", text, column, message);
}

static struct ember_error *parse_item(struct parser *parser, struct item *item)
{
	item->column = parser_column(parser);
	item->root = parser_take_name(parser);
	if (!item->root)
		return parser_expected(parser, "argN, a parameter, ret, stack or lbr");

	for (;;) {
		struct access access = { 0 };
		if (parser_take(parser, ".") || parser_take(parser, "->")) {
			access.column = parser_column(parser);
			access.field = parser_take_name(parser);
			if (!access.field)
				return parser_expected(parser, "the name of a field");
		} else if (parser_take(parser, "[")) {
			access.column = parser_column(parser);
			if (!parser_take_number(parser, INDEX_LIMIT, &access.index))
				return parser_expected(parser, "an index from 0 to 4294967295");
			if (!parser_take(parser, "]"))
				return parser_expected(parser, "]");
		} else {
			break;
		}
		array_push(&item->path, access);
	}

	if (parser_take(parser, "/")) {
		if (parser_is_at_end(parser) ||
		    !strchr("duxs*ap", tolower((unsigned char)*parser->at)))
			return parser_expected(parser, "a format: d, u, x, s, a, p or *");
		item->format = (char)tolower((unsigned char)*parser->at++);
	}
	if ((item_is(item, "stack") || item_is(item, "lbr")) && item->format)
		return spec_error(parser->text, item->column, "%s takes no format", item->root);
	return NULL;
}

// Reads "WORD:". Gives NULL if no kind of site has that word.
static const struct site_ops *take_site(struct parser *parser)
{
	for (size_t kind = 0; kind < SITE_KIND_COUNT; kind++) {
		struct parser ahead = *parser;
		if (parser_take(&ahead, all_sites[kind]->word) && parser_take(&ahead, ":")) {
			*parser = ahead;
			return all_sites[kind];
		}
	}
	return NULL;
}

static int compare_words(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static struct ember_error *expected_site(struct parser *parser)
{
	const char *words[SITE_KIND_COUNT];
	for (size_t kind = 0; kind < SITE_KIND_COUNT; kind++)
		words[kind] = all_sites[kind]->word;
	qsort(words, COUNT_OF(words), sizeof(*words), compare_words);

	OWNED(free) char *list = NULL;
	for (size_t i = 0; i < COUNT_OF(words); i++)
		string_append(&list, "%s%s:",
			      !i			? ""
			      : i + 1 < COUNT_OF(words) ? ", "
							: " or ",
			      words[i]);
	if (strcasestr(parser->text, "retprobe:"))
		string_append(&list, "; the item ret gives the return");
	return parser_expected(parser, list);
}

char *spec_complete_for_list(const char *pattern)
{
	struct parser parser = { pattern, pattern };
	const struct site_ops *site = take_site(&parser);
	return string_format("%s%s", pattern, site ? site->wildcard_for(parser.at) : "");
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

	ret->site = take_site(&parser);
	if (!ret->site)
		return expected_site(&parser);
	TRY(ret->site->parse(&parser, ret));

	if (!parser_is_at_end(&parser) && !parser_take(&parser, ":"))
		return parser_expected(&parser, "a colon and items, or the end");
	while (!parser_is_at_end(&parser)) {
		array_push(&ret->items, (struct item){});
		TRY(parse_item(&parser, &array_last(&ret->items)));
		if (!parser_is_at_end(&parser) && !parser_take(&parser, ","))
			return parser_expected(&parser, "a comma, or the end");
	}
	return NULL;
}

// It goes on over a single |, as in O_CREAT | O_TRUNC, but not over ||.
static size_t bare_operand_length(const char *text)
{
	size_t length = strcspn(text, BLANKS "&|");
	for (;;) {
		const char *next = text + length + strspn(text + length, BLANKS);
		if (!length || next[0] != '|' || next[1] == '|' || !isalpha((unsigned char)*text))
			return length;
		next += 1 + strspn(next + 1, BLANKS);
		length = (size_t)(next - text) + strcspn(next, BLANKS "&|");
	}
}

static struct ember_error *parse_operand(struct parser *parser, struct condition *condition)
{
	condition->operand_column = parser_column(parser);
	char quote = *parser->at;
	condition->is_quoted = quote == '"' || quote == '\'';
	if (!condition->is_quoted) {
		condition->operand = parser_take_text(parser, bare_operand_length(parser->at));
		return condition->operand ? NULL
					  : parser_expected(parser, "a number, a name or a string");
	}

	OWNED_ARRAY ARRAY(char) text = { 0 };
	for (parser->at++; *parser->at != quote; parser->at++) {
		char byte = *parser->at;
		if (!byte)
			return spec_error(parser->text, condition->operand_column,
					  "this quote is not closed");
		if (byte == '\\' && parser->at[1] && strchr("\"'\\nt", parser->at[1])) {
			byte = *++parser->at;
			byte = (char)(byte == 'n' ? '\n' : byte == 't' ? '\t' : byte);
		}
		array_push(&text, byte);
	}
	parser->at++;
	array_push(&text, '\0');
	condition->operand = string_copy(text.items);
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
		if (parser_take(parser, operators[i].token)) {
			condition->orders = operators[i].orders;
			condition->is_glob = strchr(operators[i].token, '~');
			return parse_operand(parser, condition);
		}
	}
	return parser_expected(parser, "one of == != < <= > >= & ~ !~");
}

struct ember_error *conditions_parse(const char *text, struct condition_array *ret)
{
	struct parser parser = { text, text };
	TRY(check_length(text));
	do {
		array_push(ret, (struct condition){ .text = string_copy(text) });
		TRY(parse_condition(&parser, &array_last(ret)));
	} while (parser_take(&parser, "&&"));
	return parser_is_at_end(&parser) ? NULL : parser_expected(&parser, "&&, or the end");
}

struct ember_error *items_parse(const char *text, struct item_array *ret)
{
	struct parser parser = { text, text };
	TRY(check_length(text));
	do {
		array_push(ret, (struct item){});
		TRY(parse_item(&parser, &array_last(ret)));
	} while (parser_take(&parser, ","));
	return parser_is_at_end(&parser) ? NULL : parser_expected(&parser, "a comma, or the end");
}

void item_deinit(struct item *item)
{
	array_each(access, item->path)
		free(access->field);
	array_free(&item->path);
	free(item->root);
}

void items_free(struct item_array *items)
{
	array_each(item, *items)
		item_deinit(item);
	array_free(items);
}

void spec_deinit(struct spec *spec)
{
	items_free(&spec->items);
	free(spec->text);
	free(spec->path);
	free(spec->category);
	free(spec->function);
}

void conditions_free(struct condition_array *conditions)
{
	array_each(condition, *conditions) {
		item_deinit(&condition->item);
		free(condition->text);
		free(condition->operand);
	}
	array_free(conditions);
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
	return !item->path.count && strcmp(item->root, word) == 0;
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
