#include "probe/user_file.h"

#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "probe/convention.h"
#include "symbols/demangle.h"
#include "unwind/arch.h"

// Since then, Go has passed arguments in registers on both architectures, and set this flag.
static bool is_before_go_1_18(Elf *elf)
{
	enum {
		FLAGS_OFFSET = 15,
		HAS_INLINE_STRINGS = 2
	};
	Elf_Data *info = elf_section_contents(elf_find_section(elf, ".go.buildinfo"));
	return !info || info->d_size <= FLAGS_OFFSET ||
	       !(((const uint8_t *)info->d_buf)[FLAGS_OFFSET] & HAS_INLINE_STRINGS);
}

struct ember_error *user_file_open(const char *path, struct type ***pool, struct user_file ***files,
				   struct user_file **ret)
{
	struct stat status;
	OWNED(object_release) struct object *object = NULL;
	TRY(object_open(path, &object));
	if (object->machine != arch_elf_machine)
		return error_new(ENOEXEC, "%s is for another kind of processor", path);
	if (fstat(object->fd, &status) < 0)
		return error_errno("cannot identify %s", path);
	array_each(known, *files) {
		*ret = *known;
		if ((*ret)->device == status.st_dev && (*ret)->inode == status.st_ino)
			return NULL;
	}

	OWNED(elf_end) Elf *elf = elf_open(object->fd);
	struct user_file *file = *ret = NEW(struct user_file);
	*file = (struct user_file){ .device = status.st_dev,
				    .inode = status.st_ino,
				    .pool = pool,
				    .is_go = elf_find_section(elf, ".go.buildinfo"),
				    .symbols = symbol_table_create_with_aliases(object) };
	file->code = code_create(object, file->symbols);
	file->callers = callers_create(object, file->symbols, file->code);
	file->is_old_go = file->is_go && is_before_go_1_18(elf);
	file->object = TAKE(object);
	arrput(*files, file);
	return NULL;
}

void user_file_destroy(struct user_file *file)
{
	if (!file)
		return;
	dwarf_functions_destroy(file->dwarf);
	callers_destroy(file->callers);
	code_destroy(file->code);
	symbol_table_destroy(file->symbols);
	object_release(file->object);
	free(file);
}

static struct ember_error *read_dwarf(struct user_file *file)
{
	struct ember_error *error = file->has_read_dwarf
					    ? NULL
					    : dwarf_functions_create(file->object, file->code,
								     file->pool, &file->dwarf);
	file->has_read_dwarf = true;
	return error ? error_wrap(error, "%s", file->object->path) : NULL;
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
static enum site_kind kind_of(const struct user_file *file, const char *symbol)
{
	bool has_package = memchr(symbol, '.', symbol_stem_length(symbol));
	return file->is_go && has_package && !pattern_matches("*.abi0", symbol) ? SITE_GO
										: SITE_USER;
}

// Compilers and linkers merge functions whose code is the same. A mere alias has a similar name.
static bool is_merged(const struct user_file *file, const struct symbol *symbol, const char *name)
{
	const struct symbol *all = symbol_table_all(file->symbols);
	OWNED(free) char *own = string_format("%.*s", (int)symbol_stem_length(name), name);
	for (size_t i = array_count_up_to(all, address, symbol->address);
	     i-- > 0 && all[i].address == symbol->address;) {
		OWNED(free) char *other = readable_name(all[i].name);
		other[symbol_stem_length(other)] = '\0';
		if (all[i].is_function && !strstr(other, own + strspn(own, "_")) &&
		    !strstr(own, other + strspn(other, "_")))
			return true;
	}
	return false;
}

static void add_function(struct user_file *file, const struct spec *spec,
			 const struct symbol *symbol, const char *name,
			 struct function ***functions)
{
	char *label = string_format("uprobe:%s[%s", spec->path, name);
	if (spec->offset)
		string_append(&label, "+%" PRIu64, spec->offset);
	string_append(&label, "]");

	struct function *function =
		function_create(kind_of(file, symbol->name), symbol->name, label);
	function->file = file;
	function->address = symbol->address;
	function->size = symbol->is_label ? 0 : symbol->size;
	function->is_local = symbol->is_local;
	if (is_merged(file, symbol, name))
		function->remark =
			"shares its code with another function, whose calls are seen too";
	if (function->kind == SITE_GO && file->is_old_go)
		function->obstacle =
			"was built by a Go older than 1.18, whose convention is not known here";
	if (symbol->is_indirect)
		resolve_indirection(file, function);
	arrput(*functions, function);
}

struct ember_error *user_file_find(struct user_file *file, const struct spec *spec,
				   struct nearest *nearest, struct function ***ret)
{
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
		} else if (symbol->is_function && !*ret) {
			nearest_consider(nearest, name);
		}
	}
	if (*ret)
		return NULL;

	TRY(read_dwarf(file));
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

struct ember_error *user_file_declare(struct function *function, uint64_t offset)
{
	struct user_file *file = function->file;
	TRY(read_dwarf(file));
	if (!dwarf_functions_declare(file->dwarf, function, offset)) {
		function_complete(function, file->pool);
		(function->kind == SITE_GO ? convention_place_go : convention_place_c)(function);
	}
	return NULL;
}
