#include "probe/function.h"

#include <string.h>

#include "base/memory.h"
#include "probe/sites/site.h"

struct function *function_create(const struct site_ops *site, const char *symbol, char *name)
{
	struct function *function = NEW(struct function);
	function->site = site;
	function->symbol = string_copy(symbol);
	function->name = name;
	return function;
}

void function_destroy(struct function *function)
{
	if (!function)
		return;
	array_each(parameter, function->parameters)
		free(parameter->name);
	array_free(&function->parameters);
	array_free(&function->returns);
	array_free(&function->return_sites);
	array_free(&function->loop_jumps);
	array_free(&function->loop_exits);
	array_free(&function->jumps_to);
	array_free(&function->marks);
	free(function->module);
	free(function->symbol);
	free(function->name);
	free(function);
}

void functions_free(struct function_pointer_array *functions)
{
	array_each(function, *functions)
		function_destroy(*function);
	array_free(functions);
}

void function_complete(struct function *function, struct type_pointer_array *pool)
{
	function->declared_count = function->parameters.count;
	if (function->is_typed && !function->is_variadic)
		return;
	struct type *integer = type_long(pool);
	while (function->parameters.count < ARGUMENT_LIMIT)
		array_push(&function->parameters, (struct parameter){ .type = integer });
	if (!function->is_typed)
		function->result.type = integer;
}

void function_lose_places(struct function *function, const char *gap)
{
	array_each(parameter, function->parameters)
		parameter->place = (struct place){ .gap = gap };
	function->result.place = (struct place){ .gap = gap };
}

char *function_signature(const struct function *function)
{
	if (!function->is_typed)
		return string_copy("(no type information)");

	char *text = string_copy("(");
	for (size_t i = 0; i < function->declared_count; i++) {
		const struct parameter *parameter = &function->parameters.items[i];
		OWNED(free) char *declaration = type_declare(parameter->type, parameter->name);
		string_append(&text, "%s%s", i ? ", " : "", declaration);
	}
	if (function->is_variadic)
		string_append(&text, "%s...", function->declared_count ? ", " : "");
	string_append(&text, ")");
	if (!function->site->is_point)
		string_append(&text, " -> %s", function->result.type->name);
	return text;
}

enum suffix_kind {
	SUFFIX_RENAMES = 1 << 0,
	SUFFIX_ALTERS = 1 << 1,
	SUFFIX_SPLITS = 1 << 2,
	SUFFIX_IS_NO_ENTRY = 1 << 3,
};

// Returns the set of the kinds of its suffixes, and where the first begins.
static unsigned read_suffixes(const char *symbol, size_t *ret_stem)
{
	static const struct {
		const char *word;
		unsigned kinds;
	} suffixes[] = {
		{ "isra", SUFFIX_ALTERS },
		{ "constprop", SUFFIX_ALTERS },
		{ "specialized", SUFFIX_ALTERS },
		{ "argprom", SUFFIX_ALTERS },
		{ "argelim", SUFFIX_ALTERS },
		{ "part", SUFFIX_ALTERS | SUFFIX_SPLITS },
		{ "cold", SUFFIX_SPLITS | SUFFIX_IS_NO_ENTRY },
		{ "lto_priv", SUFFIX_RENAMES },
		{ "llvm", SUFFIX_RENAMES },
		{ "localalias", SUFFIX_RENAMES },
	};
	unsigned kinds = 0;
	*ret_stem = strcspn(symbol, "@");
	for (const char *dot = symbol; (dot = strchr(dot, '.')); dot++) {
		size_t length = strcspn(dot + 1, ".");
		for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
			if (strlen(suffixes[i].word) != length ||
			    strncmp(dot + 1, suffixes[i].word, length) != 0)
				continue;
			if (!kinds && (size_t)(dot - symbol) < *ret_stem)
				*ret_stem = (size_t)(dot - symbol);
			kinds |= suffixes[i].kinds;
		}
	}
	return kinds;
}

size_t symbol_stem_length(const char *symbol)
{
	size_t stem;
	read_suffixes(symbol, &stem);
	return stem;
}

bool symbol_is_altered(const char *symbol)
{
	return read_suffixes(symbol, &(size_t){ 0 }) & SUFFIX_ALTERS;
}

// Whether `name` is `generic` with type arguments: f<int>, or in Go, f[int].
static bool is_instance(const char *generic, const char *name)
{
	size_t length = strlen(generic);
	if (strncmp(name, generic, length) != 0 || (name[length] != '<' && name[length] != '['))
		return false;
	int depth = 0;
	for (name += length; *name && (depth += !!strchr("<[", *name) - !!strchr(">]", *name));
	     name++)
		;
	return *name && !name[1];
}

bool function_is_named(const char *pattern, const char *symbol, const char *name)
{
	size_t stem;
	unsigned kinds = read_suffixes(name, &stem);
	if (strcmp(pattern, symbol) == 0 || strcmp(pattern, name) == 0)
		return !(kinds & SUFFIX_IS_NO_ENTRY);
	if (kinds & SUFFIX_SPLITS)
		return false;
	OWNED(free) char *bare = name[stem] ? string_format("%.*s", (int)stem, name) : NULL;
	return pattern_matches(pattern, bare ?: name) || is_instance(pattern, bare ?: name);
}
