// What can be probed.
#include <errno.h>

#include "base/json.h"
#include "base/memory.h"
#include "display.h"
#include "trace/trace.h"

static int compare_names(const void *left, const void *right)
{
	return strcmp((*(struct function *const *)left)->name,
		      (*(struct function *const *)right)->name);
}

static void print_function(const struct function *function, bool as_json)
{
	OWNED(free) char *signature = function_signature(function);
	if (!as_json) {
		display_line("%s %s%s%s", function->name, signature,
			     function->obstacle ? "  # cannot be probed: it " : "",
			     function->obstacle ?: "");
		return;
	}
	OWNED(json_decref)
	json_t *object = json_pack("{so so so so}", "probe", json_text(function->name), "symbol",
				   json_text(function->symbol), "signature",
				   json_text(function->is_typed ? signature : NULL), "obstacle",
				   json_text(function->obstacle));
	json_dumpf(object, stdout, JSON_COMPACT);
	putchar('\n');
}

static struct ember_error *list_spec(struct finder *finder, const char *text, bool as_json)
{
	CLEANUP(spec_deinit) struct spec spec;
	CLEANUP(functions_free) struct function **functions = NULL;
	TRY(spec_parse(text, &spec));
	TRY(finder_find(finder, &spec, &functions));
	array_sort(functions, compare_names);
	array_each(function, functions) {
		TRY(finder_declare(&spec, *function));
		print_function(*function, as_json);
	}
	return NULL;
}

// A pattern may leave out its function, which means all. It may also leave out its kind, and is
// then an error only if none of the usual kinds has a match.
static struct ember_error *list_pattern(struct finder *finder, const char *pattern, bool as_json)
{
	if (strchr(pattern, ':')) {
		OWNED(free) char *text = spec_complete_for_list(pattern);
		return list_spec(finder, text, as_json);
	}
	OWNED(ember_error_destroy) struct ember_error *last = NULL;
	bool has_match = false;
	for (size_t kind = 0; kind < SITE_KIND_COUNT; kind++) {
		if (!all_sites[kind]->is_listed_by_default)
			continue;
		OWNED(free) char *text = string_format("%s:%s", all_sites[kind]->word, pattern);
		ember_error_destroy(last);
		last = list_spec(finder, text, as_json);
		has_match |= !last;
	}
	return has_match ? NULL : TAKE(last);
}

struct ember_error *trace_list(const struct ember_capture_options *options, bool as_json)
{
	OWNED(finder_destroy) struct finder *finder = finder_create(options);
	for (size_t i = 0; i < options->probe_count; i++)
		TRY(list_pattern(finder, options->probes[i], as_json));
	return fflush(stdout) != 0 || ferror(stdout) ? error_errno("cannot write the output")
						     : NULL;
}
