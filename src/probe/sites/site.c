#include "probe/sites/site.h"

#include <string.h>

#include "base/memory.h"
#include "probe/spec/parser.h"

const struct site_ops *const all_sites[SITE_KIND_COUNT] = {
#define X(constant, name, traits) [constant] = &name##_site,
	SITE_KINDS(X)
#undef X
};

const char *site_wildcard_for_name(const char *target)
{
	return *target ? "" : "*";
}

const char *site_wildcard_for_path(const char *target)
{
	return strchr(target, '[') ? "" : "[*]";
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

struct ember_error *site_parse_path(struct parser *parser, struct spec *spec, const char *brackets,
				    size_t *ret_length)
{
	*ret_length = 0;
	parser_column(parser);
	size_t path_length = strcspn(parser->at, "[");
	const char *colon = parser->at[path_length] ? NULL : strchr(parser->at, ':');
	spec->path = parser_take_text(parser, colon ? (size_t)(colon - parser->at) : path_length);
	if (!spec->path)
		return parser_expected(parser, "a path, a program or a library");
	if (!parser_take(parser, "["))
		return parser_expected(parser, brackets);
	spec->function_column = parser_column(parser);
	*ret_length = bracketed_length(parser->at);
	return NULL;
}

void site_complete_point(struct function *function, struct type_pointer_array *pool)
{
	function->is_typed = true;
	function->result.type = type_void(pool);
	function->no_return = "is a single point, so it has no result and no duration";
	function_complete(function, pool);
}

struct ember_error *site_no_match(const struct spec *spec, const struct nearest *nearest,
				  const char *owner, const char *noun, const char *hint)
{
	OWNED(free) char *question = nearest_question(nearest);
	const char *advice = question ?: hint;
	return spec_error(spec->text, spec->function_column, "%s has no %s %s%s%s", owner, noun,
			  spec->function, advice ? "; " : "", advice ?: "");
}
