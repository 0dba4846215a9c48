// uprobe:PATH[NAME+OFFSET] is a function of a program or a library. It is found in the file's
// symbols, its types come from DWARF, and its machine code shows where it returns.
#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "probe/sites/finder.h"
#include "probe/sites/user_file.h"
#include "probe/spec/parser.h"
#include "probe/types/convention.h"
#include "symbols/demangle.h"

static struct ember_error *parse(struct parser *parser, struct spec *spec)
{
	size_t length;
	TRY(site_parse_path(parser, spec, "[FUNCTION], as in uprobe:bash[readline]", &length));
	// The + of `operator+` is followed by no number.
	const char *plus = memrchr(parser->at, '+', length);
	bool has_offset = plus && isdigit((unsigned char)plus[1 + strspn(plus + 1, BLANKS)]);
	spec->function =
		parser_take_text(parser, has_offset ? (size_t)(plus - parser->at) : length);
	if (!spec->function)
		return parser_expected(parser, "the name of a function");
	if (has_offset && parser_take(parser, "+") &&
	    !parser_take_number(parser, UINT32_MAX, &spec->offset))
		return parser_expected(parser, "an offset under 4 GiB");
	return parser_take(parser, "]") ? NULL : parser_expected(parser, "]");
}

// As the source spells it, then what the compiler added, then any version but the default.
static char *readable_name(const char *symbol)
{
	size_t stem = symbol_stem_length(symbol), bare = strcspn(symbol, "@");
	OWNED(free) char *mangled = string_format("%.*s", (int)stem, symbol);
	OWNED(free) char *name = demangle(mangled);
	for (char *tag; (tag = strstr(name, "[abi:"));) {
		const char *rest = strchrnul(tag, ']');
		memmove(tag, rest + !!*rest, strlen(rest + !!*rest) + 1);
	}
	return string_format("%s%.*s", name,
			     (int)((strstr(symbol, "@@") ? bare : strlen(symbol)) - stem),
			     symbol + stem);
}

// An IFUNC's symbol is the code that picks an implementation. If we run the same library, on the
// same processor, it has picked for us what it picks for others.
static void resolve_indirection(const struct user_file *file, struct function *function)
{
	Dl_info found;
	OWNED(free)
	char *name = string_format("%.*s", (int)strcspn(function->symbol, "@"), function->symbol);
	void *chosen = dlsym(RTLD_DEFAULT, name);
	OWNED(object_release) struct object *own = NULL;
	if (chosen && dladdr(chosen, &found))
		ember_error_destroy(object_open(found.dli_fname, &own));

	if (own && own->build_id && strcmp(own->build_id, file->object->build_id ?: "") == 0) {
		function->address = (uint64_t)((char *)chosen - (char *)found.dli_fbase);
		function->size = 0;
		function->remark =
			"is an IFUNC, so the implementation for this processor is probed, which may serve other functions too";
	} else {
		function->obstacle =
			"is an IFUNC, which only picks an implementation when the program starts; probe the implementations by their names";
	}
}

// Go's own functions have their package before a dot. Those written in assembly may keep the old
// ABI.
static bool is_go_function(const struct user_file *file, const char *symbol)
{
	bool has_package = memchr(symbol, '.', symbol_stem_length(symbol));
	return file->is_go && has_package && !pattern_matches("*.abi0", symbol);
}

// Compilers and linkers merge functions whose code is the same. A mere alias has a similar name.
static bool is_merged(const struct user_file *file, const struct symbol *symbol, const char *name)
{
	struct symbol_array all = symbol_table_all(file->symbols);
	OWNED(free) char *own = string_format("%.*s", (int)symbol_stem_length(name), name);
	for (size_t i = array_count_up_to(all, address, symbol->address);
	     i-- > 0 && all.items[i].address == symbol->address;) {
		OWNED(free) char *other = readable_name(all.items[i].name);
		other[symbol_stem_length(other)] = '\0';
		if (all.items[i].is_function && !strstr(other, own + strspn(own, "_")) &&
		    !strstr(own, other + strspn(other, "_")))
			return true;
	}
	return false;
}

static void add_function(struct user_file *file, const struct spec *spec,
			 const struct symbol *symbol, const char *name,
			 struct function_pointer_array *functions)
{
	char *label = string_format("uprobe:%s[%s", spec->path, name);
	if (spec->offset)
		string_append(&label, "+%" PRIu64, spec->offset);
	string_append(&label, "]");

	struct function *function = function_create(&uprobe_site, symbol->name, label);
	function->file = file;
	function->is_go = is_go_function(file, symbol->name);
	function->address = symbol->address;
	function->size = symbol->is_label ? 0 : symbol->size;
	function->is_local = symbol->is_local;
	if (is_merged(file, symbol, name))
		function->remark =
			"shares its code with another function, whose calls are seen too";
	if (function->is_go && file->is_old_go)
		function->obstacle =
			"was built by a Go older than 1.18, whose convention is not known here";
	if (symbol->is_indirect)
		resolve_indirection(file, function);
	array_push(functions, function);
}

static struct ember_error *find_in_file(struct finder *finder, struct user_file *file,
					const struct spec *spec, struct nearest *nearest,
					struct function_pointer_array *ret)
{
	(void)finder;
	const struct symbol *last = NULL;
	array_each(symbol, symbol_table_all(file->symbols)) {
		OWNED(free) char *name = readable_name(symbol->name);
		// Of several names for one address, the best comes first.
		if (last && last->address == symbol->address)
			continue;
		// A label may as well be data, or the middle of a function.
		if (symbol->is_function && function_is_named(spec->function, symbol->name, name)) {
			add_function(file, spec, symbol, name, ret);
			last = symbol;
		} else if (symbol->is_function && !ret->count) {
			nearest_consider(nearest, name);
		}
	}
	if (ret->count)
		return NULL;

	TRY(user_file_read_dwarf(file));
	if (!pattern_is_glob(spec->function) &&
	    dwarf_functions_were_inlined(file->dwarf, spec->function))
		return error_new(
			ENOENT,
			"%s has been inlined into all its callers; probe one of those, or build it with -fno-inline",
			spec->function);
	if (!nearest->names[0] && !symbol_table_count(file->symbols, SYMBOLS_SYMTAB) &&
	    !symbol_table_count(file->symbols, SYMBOLS_DEBUG_FILE))
		return error_new(
			ENOENT,
			"%s exports no function %s, and is stripped of its other symbols; install its debug file",
			file->object->path, spec->function);
	return NULL;
}

static struct ember_error *find(struct finder *finder, const struct spec *spec,
				struct nearest *nearest, struct function_pointer_array *ret)
{
	return finder_search_files(finder, spec, find_in_file, "function", nearest, ret);
}

static struct ember_error *declare(const struct spec *spec, struct function *function)
{
	struct user_file *file = function->file;
	TRY(user_file_read_dwarf(file));
	if (!dwarf_functions_declare(file->dwarf, function, spec->offset)) {
		function_complete(function, file->pool);
		convention_place(function);
	}
	return NULL;
}

static struct ember_error *prepare(const struct spec *spec, struct function *function)
{
	OWNED(ember_error_destroy)
	struct ember_error *cause = code_locate(function->file->code, function, spec->offset);
	if (cause)
		return spec_error(spec->text, spec->function_column, "%s",
				  ember_error_message(cause));
	if (function->obstacle)
		return NULL;
	TRY(declare(spec, function));
	if (function->may_drop_result && function->result.place.count &&
	    !callers_need_result(function->file->callers, function))
		function->result.place = (struct place){
			.gap = "is not seen to be used by any caller, so it may have been optimised out"
		};
	return NULL;
}

// A breakpoint after a call knows the frame by its stack pointer, which does not serve for Go.
static void prepare_returns(struct function *function)
{
	if (!function->is_go)
		callers_find_return_sites(function->file->callers, function);
}

static bool is_same_site(const struct function *a, const struct function *b)
{
	return a->file == b->file && a->position == b->position && a->is_go == b->is_go;
}

const struct site_ops uprobe_site = {
	.kind = SITE_UPROBE,
	.word = "uprobe",
	.parse = parse,
	.wildcard_for = site_wildcard_for_path,
	.find = find,
	.declare = declare,
	.prepare = prepare,
	.prepare_returns = prepare_returns,
	.is_same_site = is_same_site,
};
