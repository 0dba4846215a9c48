#include "probe/spec/condition.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/errno_names.h"
#include "base/memory.h"
#include "base/nearest.h"
#include "probe/constants.h"
#include "probe/socket_address.h"
#include "probe/spec/pattern.h"

static bool asks_for_order(const struct condition *condition)
{
	return condition->orders != ORDER_EQUAL &&
	       condition->orders != (ORDER_LESS | ORDER_GREATER);
}

static void add_match(const struct condition *condition, const struct pattern *pattern,
		      struct route *route, struct pattern_array *patterns)
{
	// The functions of a glob share one.
	uint32_t number = 0;
	while (number < patterns->count &&
	       memcmp(&patterns->items[number], pattern, sizeof(*pattern)) != 0)
		number++;
	if (number == patterns->count)
		array_push(patterns, *pattern);
	array_push(&route->steps, (struct step){ .kind = STEP_MATCH,
						 .flag = condition->orders != ORDER_EQUAL,
						 .position = number });
}

static struct ember_error *compile_match(const struct condition *condition,
					 const struct function *function, struct route *route,
					 struct pattern_array *patterns)
{
	if (asks_for_order(condition))
		return spec_error(
			condition->text, condition->item.column,
			"a string can be compared with ==, !=, ~ and !~; add /* for its address");
	struct pattern pattern;
	if (!pattern_of_string(condition->operand, condition->is_glob, &pattern))
		return spec_error(condition->text, condition->operand_column,
				  "this is longer than %d bytes", PATTERN_SIZE - 1);
	route_read_text(route, function, STRING_LIMIT, true);
	add_match(condition, &pattern, route, patterns);
	return NULL;
}

static struct ember_error *compile_address(const struct condition *condition, struct route *route,
					   struct pattern_array *patterns)
{
	if (asks_for_order(condition))
		return spec_error(condition->text, condition->item.column,
				  "a socket address can be compared with ==, !=, ~ and !~");
	struct pattern pattern;
	if (!pattern_of_address(condition->operand, condition->is_glob, &pattern))
		return spec_error(
			condition->text, condition->operand_column,
			"expected a socket address, such as 10.0.0.1, [::1]:80 or /run/x.sock; or after ~, such as 10.*, *:80 or /run/*");
	route_read_address(route);
	add_match(condition, &pattern, route, patterns);
	return NULL;
}

static bool is_null(const struct condition *condition)
{
	return !condition->is_quoted &&
	       (strcasecmp(condition->operand, "null") == 0 ||
		strcasecmp(condition->operand, "nil") == 0 || strcmp(condition->operand, "0") == 0);
}

// A pointer to a socket address stands for the address, unless it is compared with a number.
static bool is_about_pointer(const struct condition *condition)
{
	char *end;
	(void)strtoull(condition->operand, &end, 0);
	return !condition->is_glob && (!*end || is_null(condition));
}

// A number, an enumerator, names of flags, an errno name or a truth value, perhaps after a minus.
static struct ember_error *read_number(const struct condition *condition, const struct route *route,
				       uint64_t *ret, bool *ret_is_negative)
{
	*ret_is_negative = condition->operand[0] == '-';
	const char *word = condition->operand + *ret_is_negative;
	CLEANUP(nearest_deinit) struct nearest nearest = { .wanted = word };
	char *end;
	errno = 0;
	*ret = strtoull(word, &end, 0);
	bool is_found = *word >= '0' && *word <= '9' && !*end && !errno;

	array_each(enumerator, type_load(route->type)->enumerators) {
		nearest_consider(&nearest, enumerator->name);
		if (!is_found && strcmp(enumerator->name, word) == 0) {
			*ret = enumerator->value;
			is_found = true;
		}
	}
	for (const struct constant *each = route_constants(route); each && each->name; each++)
		nearest_consider(&nearest, each->name);
	if (!is_found && constants_parse(route_constants(route), word, ret)) {
		is_found = true;
		if (!*ret && condition->orders == ORDER_OVERLAPS)
			return spec_error(condition->text, condition->operand_column,
					  "%s is 0, so & would never hold", word);
	}
	if (!is_found && errno_number(word)) {
		// As a result it is negative, whichever way it was written.
		*ret = (uint64_t)errno_number(word);
		*ret_is_negative |= route->may_be_errno;
	} else if (!is_found && (is_null(condition) || !strcasecmp(word, "false") ||
				 !strcasecmp(word, "true"))) {
		*ret = strcasecmp(word, "true") == 0;
	} else if (!is_found && strcasecmp(word, "AT_FDCWD") == 0) {
		*ret = (uint64_t)AT_FDCWD;
	} else if (!is_found) {
		OWNED(free) char *question = nearest_question(&nearest);
		return spec_error(condition->text, condition->operand_column,
				  "expected a number, to compare with %s%s%s", route->type->name,
				  question ? "; " : "", question ?: "");
	}
	*ret = *ret_is_negative ? -*ret : *ret;
	return NULL;
}

struct ember_error *condition_check_root(const struct condition *condition,
					 const struct function *function)
{
	static const struct {
		const char *word, *advice;
	} words[] = {
		{ "pid", "choose a process with -p, or count by it with trace --by pid" },
		{ "tid", "choose its process with -p, or count by it with trace --by tid" },
		{ "comm", "choose a process with -p, or count by it with trace --by comm" },
		{ "program", "choose a process with -p, or count by it with trace --by program" },
		{ "duration", "keep the slow calls with --slower-than, as in --slower-than 1ms" },
	};
	const struct item *item = &condition->item;
	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (strcasecmp(item->root, words[i].word) == 0 &&
		    !route_find_root(function, words[i].word) &&
		    !route_find_root(function, item->root))
			return spec_error(
				condition->text, item->column,
				"--where tests arguments and results, and %s has no %s; %s",
				function->name, item->root, words[i].advice);
	return NULL;
}

struct ember_error *condition_compile(const struct condition *condition,
				      const struct function *function, struct route *route,
				      struct pattern_array *patterns)
{
	const struct item *item = &condition->item;
	if (is_null(condition))
		route_enter_interface(route);
	const struct type *type = route->type;
	TRY(route_check_format(condition->text, item, route));
	bool is_pointer = type->kind == TYPE_POINTER;
	bool is_address = type_is_socket_address(type) || type_points_to_socket_address(type);
	if (is_address && item->format == 's')
		return spec_error(condition->text, item->column,
				  "a socket address is no string; compare it without /s");
	if (item->format == 'a' ||
	    (is_address && !item->format && !(is_pointer && is_about_pointer(condition))))
		return compile_address(condition, route, patterns);
	if (route_is_at_text(route, item) && !(is_pointer && is_null(condition)))
		return compile_match(condition, function, route, patterns);
	if (condition->is_glob)
		return spec_error(
			condition->text, item->column,
			"~ is for strings, and this is %s; add /s if it points to one, or /a if to a socket address",
			type->name);
	if (!type_is_word(type))
		return spec_error(
			condition->text, item->column,
			"only integers, pointers and strings can be compared, and this is %s",
			type->name);

	uint64_t number;
	bool is_negative;
	TRY(read_number(condition, route, &number, &is_negative));
	bool is_signed = item->format == 'd' || (type->is_signed && item->format != 'u');
	bool is_below_zero = is_negative || (!number && condition->orders == ORDER_LESS);
	// A kernel function gives its error as a pointer into the last page.
	if (is_pointer && !is_signed && route->may_be_errno && is_below_zero) {
		bool means_any_error = !number;
		route_load(route, false);
		array_push(&route->steps,
			   (struct step){
				   STEP_COMPARE, false,
				   means_any_error ? ORDER_GREATER : (uint16_t)condition->orders, 0,
				   means_any_error ? -LARGEST_ERRNO - 1 : (int64_t)number });
		return NULL;
	}
	if (!is_signed && is_below_zero)
		return spec_error(condition->text, item->column,
				  "%s is never negative; add /d to read it as signed", type->name);

	route_load(route, is_signed);
	array_push(&route->steps, (struct step){ STEP_COMPARE, is_signed,
						 (uint16_t)condition->orders, 0, (int64_t)number });
	return NULL;
}
