// tracepoint:[CATEGORY:]NAME is one of the kernel's tracepoints. It is used raw: its values are the
// arguments of the kernel's trace_NAME() call, and not the fields that tracefs makes of them. So
// the names and types come from BTF, and tracefs need not be mounted.
#include <errno.h>
#include <glob.h>
#include <string.h>

#include "base/memory.h"
#include "probe/code/arch.h"
#include "probe/sites/finder.h"
#include "probe/spec/parser.h"
#include "probe/types/btf_types.h"
#include "probe/types/convention.h"

#define EVENTS_FOLDER "/sys/kernel/tracing/events"
#define NAME_OR_GLOB LETTERS DIGITS "*?[]!^-"

// CATEGORY:NAME and NAME:ITEM look alike. Unless a glob or another colon shows which is meant, this
// takes it for the second, and settle() decides.
static struct ember_error *parse(struct parser *parser, struct spec *spec)
{
	TRY(parser_take_function(parser, spec, "the name of a tracepoint"));
	struct parser ahead = *parser;
	if (!parser_take(&ahead, ":"))
		return NULL;
	parser_column(&ahead);
	bool is_glob = strcspn(ahead.at, "*?") < strspn(ahead.at, NAME_OR_GLOB);
	if (!is_glob && !strchr(ahead.at, ':'))
		return NULL;
	spec->category = TAKE(spec->function);
	*parser = ahead;
	return parser_take_function(parser, spec, "the name of a tracepoint");
}

static const char *wildcard_for(const char *target)
{
	return !*target || target[strlen(target) - 1] == ':' ? "*" : "";
}

struct lookup {
	const char *pattern;
	bool is_found;
};

static void look(void *context, const char *name, const char *module)
{
	(void)module;
	struct lookup *lookup = context;
	lookup->is_found = lookup->is_found || pattern_matches(lookup->pattern, name);
}

static bool exists(struct finder *finder, const char *pattern)
{
	struct lookup lookup = { pattern, false };
	btf_types_each_tracepoint(finder->kernel_types, false, look, &lookup);
	if (!lookup.is_found)
		btf_types_each_tracepoint(finder->kernel_types, true, look, &lookup);
	return lookup.is_found;
}

static struct ember_error *settle(struct finder *finder, struct spec *spec)
{
	TRY(btf_types_load(finder->kernel_types));
	struct item *item = spec->items.count == 1 ? spec->items.items : NULL;
	if (spec->category || !item || item->path.count || item->format ||
	    (strcmp(spec->function, "*") != 0 && exists(finder, spec->function)))
		return NULL;
	// If neither word is a tracepoint, the error should be about the one that looks more like
	// it.
	bool is_name = exists(finder, item->root) ||
		       (!pattern_is_glob(spec->function) && strchr(item->root, '_') &&
			strlen(item->root) > strlen(spec->function));
	if (is_name) {
		spec->category = spec->function;
		spec->function = TAKE(item->root);
		spec->function_column = item->column;
		items_free(&spec->items);
	}
	return NULL;
}

// These fire while a lock is held that a probe may need.
static bool is_used_by_probes(const char *name)
{
	static const char *const patterns[] = { "contention_end", "lock_acquire*", "lock_contended",
						"lock_release" };
	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (pattern_matches(patterns[i], name))
			return true;
	return false;
}

struct search {
	struct finder *finder;
	const struct spec *spec;
	struct nearest *nearest;
	struct function_pointer_array *functions;
	bool has_tracefs;
	char *prefix; // that stands in for the category, or NULL
};

// Only tracefs knows the categories.
static bool is_in_category(const struct search *search, const char *name)
{
	if (search->prefix)
		return pattern_matches(search->prefix, name);
	if (!search->spec->category || !search->has_tracefs)
		return true;
	CLEANUP(globfree) glob_t found = { 0 };
	OWNED(free)
	char *path = string_format(EVENTS_FOLDER "/%s/%s", search->spec->category, name);
	return glob(path, 0, NULL, &found) == 0;
}

static void consider(void *context, const char *name, const char *module)
{
	struct search *search = context;
	if (!pattern_matches(search->spec->function, name)) {
		if (!search->functions->count)
			nearest_consider(search->nearest, name);
		return;
	}
	if (!is_in_category(search, name))
		return;
	struct function *function =
		function_create(&tracepoint_site, name, string_format("tracepoint:%s", name));
	function->module = module ? string_copy(module) : NULL;
	if (is_used_by_probes(name))
		function->obstacle = "is used by probes themselves";
	btf_types_declare_tracepoint(search->finder->kernel_types, function);
	// The kernel makes one word of each argument, and the program puts word N in register N.
	for (unsigned i = 0; i < function->parameters.count; i++) {
		struct parameter *parameter = &function->parameters.items[i];
		if (i < TRACEPOINT_ARGUMENTS && type_load(parameter->type)->size <= WORD)
			convention_add_register(&parameter->place, i, 0, parameter->type->size);
		else
			parameter->place.gap = GAP_ELSEWHERE;
	}
	site_complete_point(function, &search->finder->pool);
	array_push(search->functions, function);
}

static struct ember_error *no_match(const struct search *search)
{
	const struct spec *spec = search->spec;
	bool is_entry = pattern_matches("sys_enter_*", spec->function);
	if (is_entry || pattern_matches("sys_exit_*", spec->function))
		return spec_error(
			spec->text, spec->function_column,
			"a system call has no raw tracepoint of its own; use syscall:%s%s",
			strchr(spec->function + strlen("sys_"), '_') + 1, is_entry ? "" : ":ret");
	if (search->prefix)
		return spec_error(
			spec->text, spec->function_column,
			"no such tracepoint is named %s, and only tracefs knows the categories; mount it, or give a glob of names",
			search->prefix);
	if (spec->category && exists(search->finder, spec->function))
		return spec_error(
			spec->text, spec->function_column,
			"the category %s has no tracepoint %s; the category can be left out",
			spec->category, spec->function);
	return site_no_match(spec, search->nearest, "the kernel", "tracepoint",
			     "it may be in a module that is not loaded");
}

static struct ember_error *find(struct finder *finder, const struct spec *spec,
				struct nearest *nearest, struct function_pointer_array *ret)
{
	bool has_tracefs = access(EVENTS_FOLDER, R_OK) == 0;
	// Without tracefs, sched:* would be every tracepoint of the kernel. Most are named after
	// their category, so that is used in its place.
	OWNED(free)
	char *prefix = spec->category && !has_tracefs && strchr("*?[", spec->function[0]) &&
				       strcmp(spec->category, "*") != 0
			       ? string_format("%s_*", spec->category)
			       : NULL;
	struct search search = { finder, spec, nearest, ret, has_tracefs, prefix };
	btf_types_each_tracepoint(finder->kernel_types, false, consider, &search);
	if (!ret->count || pattern_is_glob(spec->function))
		btf_types_each_tracepoint(finder->kernel_types, true, consider, &search);
	if (!ret->count)
		return no_match(&search);
	if (prefix)
		array_push(
			&finder->notices,
			string_format(
				"only tracefs knows the categories, and it is not mounted, so %s:%s is taken to mean those named %s",
				spec->category, spec->function, prefix));
	return NULL;
}

static bool is_same_site(const struct function *a, const struct function *b)
{
	return strcmp(a->symbol, b->symbol) == 0;
}

const struct site_ops tracepoint_site = {
	.kind = SITE_TRACEPOINT,
	.word = "tracepoint",
	.parse = parse,
	.wildcard_for = wildcard_for,
	.settle = settle,
	.find = find,
	.is_same_site = is_same_site,
	.is_listed_by_default = true,
	.is_point = true,
};
