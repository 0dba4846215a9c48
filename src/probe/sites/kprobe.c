// kprobe:NAME is a function of the running kernel or of a module. It is found in /proc/kallsyms,
// and its types come from BTF.
#include <string.h>

#include "base/memory.h"
#include "probe/sites/finder.h"
#include "probe/spec/parser.h"
#include "probe/types/btf_types.h"
#include "probe/types/convention.h"
#include "symbols/kernel.h"

// Linux 5.10 does not keep a probe from running inside the very code that runs it.
static bool is_used_by_probes(const char *name)
{
	static const char *const patterns[] = {
		"bpf_*",
		"__bpf_*",
		"*htab_*",
		"*array_map_*",
		"*pcpu_freelist*",
		"*_raw_spin_*",
		"*queued_spin_*",
		"migrate_*able",
		"*rcu_read_*lock*",
		"preempt_count_*",
		"copy_from_*_nofault*",
		"lookup_*elem_raw",
	};
	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (pattern_matches(patterns[i], name))
			return true;
	return false;
}

struct search {
	const char *pattern;
	struct nearest *nearest;
	struct function_pointer_array *functions;
	TEXT_MAP(PAIR(const char *, struct function *)) by_symbol;
};

static void consider(void *context, const struct kernel_symbol *symbol)
{
	struct search *search = context;
	// This padding before each function has a symbol too.
	if (symbol->is_generated || strncmp(symbol->name, "__cfi_", strlen("__cfi_")) == 0)
		return;
	if (!function_is_named(search->pattern, symbol->name, symbol->name)) {
		if (!search->functions->count && !strchr(symbol->name, '.'))
			nearest_consider(search->nearest, symbol->name);
		return;
	}

	struct function *twin = map_get(&search->by_symbol, symbol->name);
	if (twin) {
		twin->obstacle = "shares its name with another function of the kernel";
		return;
	}
	struct function *function = function_create(&kprobe_site, symbol->name,
						    string_format("kprobe:%s", symbol->name));
	function->position = symbol->address;
	function->module = symbol->module ? string_copy(symbol->module) : NULL;
	if (is_used_by_probes(symbol->name))
		function->obstacle = "is used by probes themselves";
	map_set(&search->by_symbol, function->symbol, function);
	array_push(search->functions, function);
}

static struct ember_error *parse(struct parser *parser, struct spec *spec)
{
	return parser_take_function(parser, spec, "the name of a function");
}

static struct ember_error *find(struct finder *finder, const struct spec *spec,
				struct nearest *nearest, struct function_pointer_array *ret)
{
	TRY(btf_types_load(finder->kernel_types));
	struct search search = { spec->function, nearest, ret, { 0 } };
	kernel_symbols_each(consider, &search);
	map_free(&search.by_symbol);
	if (!ret->count)
		return site_no_match(
			spec, nearest, "the kernel", "function",
			"it may have been inlined, or be in a module that is not loaded");

	array_each(each, *ret) {
		struct function *function = *each;
		OWNED(free)
		char *name = string_format("%.*s", (int)symbol_stem_length(function->symbol),
					   function->symbol);
		btf_types_declare(finder->kernel_types, name, function);
		function_complete(function, &finder->pool);
		convention_place(function);
		if (symbol_is_altered(function->symbol))
			function_lose_places(
				function, "may have been moved or removed in this optimised copy");
	}
	return NULL;
}

// Addresses may be hidden, so the names are compared.
static bool is_same_site(const struct function *a, const struct function *b)
{
	return strcmp(a->symbol, b->symbol) == 0;
}

const struct site_ops kprobe_site = {
	.kind = SITE_KPROBE,
	.word = "kprobe",
	.parse = parse,
	.wildcard_for = site_wildcard_for_name,
	.find = find,
	.is_same_site = is_same_site,
	.is_listed_by_default = true,
	.returns_errno = true,
	.returns_error_pointers = true,
	.may_lack_own_frame = true,
};
