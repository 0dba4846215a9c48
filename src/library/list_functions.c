// Lists what specs match, without attaching any probe.
#include "base/memory.h"
#include "library/sized.h"
#include "probe/probes.h"

struct listing {
	struct finder *finder;
	ember_function_callback *visit;
	void *context;
};

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(struct function *const *)left)->name,
		      (*(struct function *const *)right)->name);
}

static void deliver(const struct listing *listing, const struct function *function)
{
	OWNED(free) char *signature = function_signature(function);
	struct ember_function public = { .probe = function->name,
					 .symbol = function->symbol,
					 .signature = signature,
					 .obstacle = function->obstacle,
					 .is_typed = function->is_typed };
	listing->visit(listing->context, &public);
}

static struct ember_error *list_spec(const struct listing *listing, const char *text)
{
	CLEANUP(spec_deinit) struct spec spec;
	CLEANUP(functions_free) struct function_pointer_array functions = { 0 };
	TRY(spec_parse(text, &spec));
	TRY(finder_settle(listing->finder, &spec));
	TRY(finder_find(listing->finder, &spec, &functions));
	array_sort(&functions, compare_names);
	array_each(function, functions) {
		TRY(finder_declare(&spec, *function));
		deliver(listing, *function);
	}
	return NULL;
}

// A pattern may leave out its function, which means all. It may also leave out its kind, and is
// then an error only if none of the usual kinds has a match.
static struct ember_error *list_pattern(const struct listing *listing, const char *pattern)
{
	if (strchr(pattern, ':')) {
		OWNED(free) char *text = spec_complete_for_list(pattern);
		return list_spec(listing, text);
	}
	OWNED(ember_error_destroy) struct ember_error *last = NULL;
	bool has_match = false;
	for (size_t kind = 0; kind < SITE_KIND_COUNT; kind++) {
		if (!all_sites[kind]->is_listed_by_default)
			continue;
		OWNED(free) char *text = string_format("%s:%s", all_sites[kind]->word, pattern);
		ember_error_destroy(last);
		last = list_spec(listing, text);
		has_match |= !last;
	}
	return has_match ? NULL : TAKE(last);
}

struct ember_error *ember_list_functions(const struct ember_capture_options *given,
					 ember_function_callback *visit, void *context)
{
	struct ember_capture_options options;
	TRY(READ_SIZED(struct ember_capture_options, given, &options));
	if (!options.probe_count)
		return error_new(
			EINVAL,
			"there is nothing to list; give a spec in probes, such as syscall:open*");
	OWNED(finder_destroy) struct finder *finder = finder_create(&options);
	for (size_t i = 0; i < options.probe_count; i++)
		TRY(list_pattern(&(struct listing){ finder, visit, context }, options.probes[i]));
	return NULL;
}
