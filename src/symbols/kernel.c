#include "symbols/kernel.h"

#include <ctype.h>
#include <dirent.h>
#include <elf.h>
#include <stdbool.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "object/elf.h"
#include "symbols/kernel_lookup.h"

// The kernel does not say where a symbol ends. No BPF program is taken to be longer than this.
#define GENERATED_SIZE_LIMIT (256U << 10)
#define RELOAD_INTERVAL (10 * SECOND)
#define MODULE_CHECK_INTERVAL (SECOND / 2)

struct part {
	char *name, *build_id;
	uint64_t start, size;
};

struct symbol {
	uint64_t address;
	uint32_t name; // offset in `names`
	bool is_generated;
};

struct generated {
	uint64_t address;
	uint32_t size;
	bool is_freed; // but kept for the stacks that are still on their way
	char *name;
};

// A function that the kernel was asked for.
struct answer {
	uint64_t address, size;
	char *name;
	bool is_generated;
};

struct kernel_symbols {
	struct kernel_lookup *lookup; // NULL if the whole list was read from the start
	ARRAY(struct answer) answers; // sorted
	pthread_t loader;
	bool is_loading; // the loader has the next five fields to itself
	int64_t loaded_ns; // 0 until the whole list has been read
	ARRAY(struct part) parts; // the kernel, then its modules
	uint64_t modules_mark; // from mark_modules(), or 0 until they have been read
	ARRAY(struct symbol) symbols; // sorted
	ARRAY(char) names;
	ARRAY(struct generated) generated; // sorted
	TEXT_MAP(PAIR(const char *, uint64_t)) parsed; // what kernel_symbols_parse() has found
	int64_t checked_ns; // when the modules were last looked at
};

static void await_loader(struct kernel_symbols *symbols)
{
	if (symbols->is_loading)
		pthread_join(symbols->loader, NULL);
	symbols->is_loading = false;
}

static void unload(struct kernel_symbols *symbols)
{
	array_each(part, symbols->parts) {
		free(part->name);
		free(part->build_id);
	}
	array_free(&symbols->parts);
	array_free(&symbols->symbols);
	array_free(&symbols->names);
	symbols->loaded_ns = 0;
}

static void forget_answers(struct kernel_symbols *symbols)
{
	array_each(answer, symbols->answers)
		free(answer->name);
	array_free(&symbols->answers);
	map_free(&symbols->parsed);
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	await_loader(symbols);
	unload(symbols);
	kernel_lookup_destroy(symbols->lookup);
	forget_answers(symbols);
	array_each(generated, symbols->generated)
		free(generated->name);
	array_free(&symbols->generated);
	free(symbols);
}

static char *read_build_id(const char *notes_path)
{
	OWNED(fclose) FILE *notes = fopen(notes_path, "re");
	Elf64_Nhdr note;
	char body[1024];
	while (notes && fread(&note, sizeof(note), 1, notes) == 1) {
		size_t name_size = (note.n_namesz + 3ULL) & ~3ULL;
		size_t size = name_size + ((note.n_descsz + 3ULL) & ~3ULL);
		if (size > sizeof(body) || fread(body, 1, size, notes) != size)
			break;
		if (note.n_type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(body, "GNU", 4) == 0)
			return build_id_format(body + name_size, note.n_descsz);
	}
	return NULL;
}

// A number that changes when a module is loaded or unloaded, even if another has just had the same
// name and address: each load makes a folder with a new inode.
static uint64_t mark_modules(void)
{
	OWNED(closedir) DIR *folder = opendir("/sys/module");
	uint64_t mark = 0;
	for (struct dirent *entry; folder && (entry = readdir(folder));)
		mark += entry->d_ino;
	return mark;
}

// A line is "NAME SIZE USERS DEPENDENTS STATE ADDRESS".
static void load_modules(struct kernel_symbols *symbols)
{
	// Reading them again does not correct the names that have been given out.
	symbols->modules_mark = symbols->modules_mark ?: mark_modules();
	OWNED(fclose) FILE *modules = fopen("/proc/modules", "re");
	OWNED(free) char *line = NULL;
	for (size_t capacity = 0; modules && getline(&line, &capacity, modules) > 0;) {
		char *size = strchr(line, ' '), *address = strstr(line, " 0x");
		if (!size || !address)
			continue;
		*size++ = '\0';
		OWNED(free)
		char *notes = string_format("/sys/module/%s/notes/.note.gnu.build-id", line);
		struct part part = { string_format("[%s]", line), read_build_id(notes),
				     strtoull(address, NULL, 16), strtoull(size, NULL, 10) };
		array_push(&symbols->parts, part);
	}
}

static bool is_module_of_generated_code(const char *module)
{
	return strcmp(module, "bpf") == 0 || strncmp(module, "__builtin", 9) == 0;
}

// A line is "ADDRESS TYPE NAME", then a tab and "[MODULE]" unless it is the kernel's own.
static bool parse_line(char *line, struct kernel_symbol *ret)
{
	char *rest;
	ret->address = strtoull(line, &rest, 16);
	if (strlen(rest) < 4 || !strchr("tTwW", rest[1]))
		return false;

	rest += 3;
	ret->name = strsep(&rest, "\t\n");
	ret->module = rest && *rest++ == '[' ? strsep(&rest, "]") : NULL;
	ret->is_generated = ret->module && is_module_of_generated_code(ret->module);
	return strncmp(ret->name, "__pfx_", 6) != 0; // the padding before each function
}

void kernel_symbols_each(void (*visit)(void *context, const struct kernel_symbol *symbol),
			 void *context)
{
	OWNED(fclose) FILE *list = fopen("/proc/kallsyms", "re");
	OWNED(free) char *line = NULL;
	struct kernel_symbol symbol;
	for (size_t capacity = 0; list && getline(&line, &capacity, list) > 0;)
		if (parse_line(line, &symbol))
			visit(context, &symbol);
}

// The list begins with the kernel's own symbols, in order. Gives 0 if addresses are hidden.
static uint64_t read_start_of_code(void)
{
	OWNED(fclose) FILE *list = fopen("/proc/kallsyms", "re");
	OWNED(free) char *line = NULL;
	struct kernel_symbol symbol;
	for (size_t capacity = 0; list && getline(&line, &capacity, list) > 0;)
		if (parse_line(line, &symbol))
			return symbol.address;
	return 0;
}

// A return address is looked up at the byte before it. But a kretprobe returns to the very start of
// its trampoline, so that symbol must begin one byte early.
static bool is_returned_to(const char *name)
{
	return strcmp(name, "kretprobe_trampoline") == 0;
}

static void add_symbol(void *context, const struct kernel_symbol *symbol)
{
	struct kernel_symbols *symbols = context;
	struct part *kernel = &symbols->parts.items[0];
	if (!symbol->address)
		return;
	if (!symbol->module && (!kernel->start || symbol->address < kernel->start))
		kernel->start = symbol->address;
	if (!symbol->module && symbol->address - kernel->start > kernel->size)
		kernel->size = symbol->address - kernel->start;

	size_t size = strlen(symbol->name) + 1;
	array_push(&symbols->symbols,
		   (struct symbol){ symbol->address - is_returned_to(symbol->name),
				    (uint32_t)symbols->names.count, symbol->is_generated });
	memcpy(array_extend(&symbols->names, size), symbol->name, size);
}

// Of the names of one address, the kernel itself prints the first that it lists, so that goes last.
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;
	return COMPARE(a->address, b->address) ?: COMPARE(b->name, a->name);
}

static void add_kernel_part(struct kernel_symbols *symbols, uint64_t start)
{
	array_push(&symbols->parts, (struct part){ .name = string_copy("[kernel]"),
						   .build_id = read_build_id("/sys/kernel/notes"),
						   .start = start });
}

static void *load(void *context)
{
	struct kernel_symbols *symbols = context;
	unload(symbols);
	symbols->loaded_ns = monotonic_ns();
	add_kernel_part(symbols, 0);
	load_modules(symbols);

	kernel_symbols_each(add_symbol, symbols);
	array_sort(&symbols->symbols, compare_symbols);
	return NULL;
}

struct kernel_symbols *kernel_symbols_create(void)
{
	struct kernel_symbols *symbols = NEW(struct kernel_symbols);
	// Where the list hides addresses, we do not ask for them in another way.
	uint64_t start = read_start_of_code();
	symbols->lookup = start ? kernel_lookup_create() : NULL;
	if (symbols->lookup) {
		add_kernel_part(symbols, start);
		return symbols;
	}
	symbols->is_loading = thread_start(&symbols->loader, load, symbols);
	if (!symbols->is_loading)
		load(symbols);
	return symbols;
}

bool kernel_symbols_check_modules(struct kernel_symbols *symbols)
{
	int64_t now_ns = monotonic_ns();
	if (symbols->is_loading || now_ns - symbols->checked_ns < MODULE_CHECK_INTERVAL)
		return false;
	symbols->checked_ns = now_ns;
	if (!symbols->modules_mark || symbols->modules_mark == mark_modules())
		return false;

	symbols->modules_mark = 0;
	forget_answers(symbols);
	if (symbols->lookup) {
		uint64_t start = symbols->parts.items[0].start;
		unload(symbols);
		add_kernel_part(symbols, start);
	} else {
		load(symbols);
	}
	return true;
}

void kernel_symbols_add(struct kernel_symbols *symbols, uint64_t address, uint32_t size,
			const char *name)
{
	size_t index = array_count_up_to(symbols->generated, address, address);
	if (!size) {
		if (index && symbols->generated.items[index - 1].address == address)
			symbols->generated.items[index - 1].is_freed = true;
		return;
	}
	// Since Linux 6.8 trampolines are packed among programs, yet each still claims a page. So
	// code that lives on within that range stays, and the nearest start names an address.
	for (index = array_count_up_to(symbols->generated, address, address + size - 1);
	     index && symbols->generated.items[index - 1].address >= address; index--) {
		struct generated *old = &symbols->generated.items[index - 1];
		if (old->is_freed || old->address == address) {
			free(old->name);
			array_remove(&symbols->generated, index - 1);
		}
	}
	array_insert(&symbols->generated, index,
		     (struct generated){ address, size, .name = string_copy(name) });
}

// The kernel prints no module after the code that it generates for BPF, so the name must tell.
static bool is_bpf_program(const char *name)
{
	return strncmp(name, "bpf_prog_", 9) == 0 && strspn(name + 9, "0123456789abcdef") == 16;
}

static bool is_other_generated_code(const struct kernel_function *function)
{
	const char *name = function->name;
	if (function->module)
		return is_module_of_generated_code(function->module);
	return (strncmp(name, "bpf_trampoline_", 15) == 0 && isdigit((unsigned char)name[15])) ||
	       strncmp(name, "bpf__", 5) == 0 || strcmp(name, "bpf_dispatcher_xdp") == 0;
}

// Trampolines are left to the list, since the sizes that the kernel gives for them can overlap.
static const struct answer *ask_kernel(struct kernel_symbols *symbols, uint64_t address)
{
	size_t count = array_count_up_to(symbols->answers, address, address);
	const struct answer *known = count ? &symbols->answers.items[count - 1] : NULL;
	if (known && address - known->address < known->size)
		return known;

	struct kernel_function function;
	if (symbols->loaded_ns || !kernel_lookup_find(symbols->lookup, address, &function) ||
	    is_other_generated_code(&function))
		return NULL;
	struct answer answer = { function.start, function.size, string_copy(function.name),
				 is_bpf_program(function.name) };
	struct part *kernel = &symbols->parts.items[0];
	uint64_t reach = function.start + function.size - kernel->start;
	if (!function.module && !answer.is_generated && reach > kernel->size)
		kernel->size = reach;
	if (function.module && symbols->parts.count == 1)
		load_modules(symbols);

	count = array_count_up_to(symbols->answers, address, answer.address);
	array_insert(&symbols->answers, count, answer);
	return &symbols->answers.items[count];
}

// Describes an address in the function that begins at `start`.
static bool place_in_part(const struct kernel_symbols *symbols, uint64_t address, uint64_t start,
			  const char *function, struct kernel_location *ret)
{
	// A module's size includes its data, which may lie elsewhere, so the nearest start wins.
	const struct part *part = NULL;
	array_each(candidate, symbols->parts)
		if (address - candidate->start < candidate->size &&
		    (!part || candidate->start > part->start))
			part = candidate;
	if (!part || start < part->start)
		return false;
	*ret = (struct kernel_location){ .part = part->name,
					 .build_id = part->build_id,
					 .offset = address - part->start,
					 .function = function };
	return true;
}

static bool find(struct kernel_symbols *symbols, uint64_t address, struct kernel_location *ret)
{
	*ret = (struct kernel_location){ .part = "[bpf]", .offset = address };
	size_t count = array_count_up_to(symbols->generated, address, address);
	const struct generated *generated = count ? &symbols->generated.items[count - 1] : NULL;
	if (generated && address - generated->address < generated->size) {
		ret->function = generated->name;
		return true;
	}

	const struct answer *answer = ask_kernel(symbols, address);
	if (answer && address + 1 == answer->address + answer->size) {
		const struct answer *next = ask_kernel(symbols, address + 1);
		answer = next && is_returned_to(next->name) ? next : ask_kernel(symbols, address);
	}
	if (answer) {
		ret->function = answer->name;
		return answer->is_generated ||
		       place_in_part(symbols, address, answer->address, answer->name, ret);
	}

	count = array_count_up_to(symbols->symbols, address, address);
	const struct symbol *symbol = count ? &symbols->symbols.items[count - 1] : NULL;
	if (symbol && symbol->is_generated && address - symbol->address < GENERATED_SIZE_LIMIT) {
		ret->function = symbols->names.items + symbol->name;
		return true;
	}
	return symbol && place_in_part(symbols, address, symbol->address,
				       symbols->names.items + symbol->name, ret);
}

void kernel_symbols_expect(struct kernel_symbols *symbols, uint64_t address)
{
	if (symbols->lookup)
		ask_kernel(symbols, address);
}

struct kernel_location kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address)
{
	struct kernel_location location;
	await_loader(symbols);
	if (find(symbols, address, &location))
		return location;

	// Either the list has not been needed yet, or a module may have been loaded since.
	if (!symbols->loaded_ns ||
	    (symbols->symbols.count && monotonic_ns() - symbols->loaded_ns > RELOAD_INTERVAL)) {
		load(symbols);
		if (find(symbols, address, &location))
			return location;
	}
	return (struct kernel_location){
		.part = "[kernel]",
		.build_id = symbols->parts.items[0].build_id,
		.problem =
			symbols->symbols.count
				? NULL
				: "/proc/kallsyms hides addresses without CAP_SYSLOG, or if kernel.kptr_restrict is 2",
		.offset = address - symbols->parts.items[0].start,
	};
}

// Several static functions may have one name, so the size decides. The distance to the next symbol
// can be a little more than that, since padding has no symbol here.
static uint64_t find_start(const struct kernel_symbols *symbols, const char *name, uint64_t size)
{
	uint64_t start = 0, least = UINT64_MAX;
	for (size_t i = 0; i + 1 < symbols->symbols.count; i++) {
		const struct symbol *symbol = &symbols->symbols.items[i];
		uint64_t excess = symbol[1].address - symbol->address - size;
		if ((!start || excess < least) &&
		    strcmp(symbols->names.items + symbol->name, name) == 0) {
			start = symbol->address;
			least = excess;
		}
	}
	return start;
}

uint64_t kernel_symbols_parse(struct kernel_symbols *symbols, const char *place)
{
	await_loader(symbols);
	if (!symbols->loaded_ns)
		load(symbols);
	__auto_type known = map_find(&symbols->parsed, place);
	if (known)
		return known->value;
	OWNED(free) char *copy = string_copy(place);
	char *rest = copy, *name = strsep(&rest, "+"), *offset = strsep(&rest, "/");
	uint64_t start = rest ? find_start(symbols, name, strtoull(rest, NULL, 16)) : 0;
	uint64_t address = start ? start + strtoull(offset, NULL, 16) : 0;
	map_set(&symbols->parsed, place, address);
	return address;
}

static bool is_part_of_probe(struct kernel_symbols *symbols, uint64_t address)
{
	struct kernel_location location = kernel_symbols_find(symbols, address);
	static const char *const prefixes[] = { "bpf_prog_",	 "bpf_trampoline", "bpf_trace_run",
						"bpf_get_stack", "__bpf_",	   "__traceiter_",
						"trace_syscall_" };
	for (size_t i = 0; i < COUNT_OF(prefixes) && location.function; i++)
		if (strncmp(location.function, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	// Code that was generated a moment ago may have no name yet.
	return !location.function && !location.problem;
}

static bool is_trampoline(struct kernel_symbols *symbols, uint64_t address)
{
	const char *function = kernel_symbols_find(symbols, address).function;
	return function && strncmp(function, "bpf_trampoline", strlen("bpf_trampoline")) == 0;
}

// Whether a frame is there only because a probe waits for a caller to return.
static bool is_detour(struct kernel_symbols *symbols, const uint64_t *frames, uint32_t index)
{
	if (is_trampoline(symbols, frames[index]))
		return true;
	if (index < 2 || !is_trampoline(symbols, frames[index - 1]))
		return false;
	// The function calls the trampoline, which calls the rest of the function.
	const char *function = kernel_symbols_find(symbols, frames[index]).function;
	return function == kernel_symbols_find(symbols, frames[index - 2]).function;
}

uint32_t kernel_symbols_pick_frames(struct kernel_symbols *symbols, const uint64_t *frames,
				    uint32_t depth, uint32_t *ret_indexes)
{
	uint32_t count = 0, i = 0;
	if (depth > 1 && !frames[1]) {
		ret_indexes[count++] = 0;
		i = 2;
	}
	while (i < depth && is_part_of_probe(symbols, frames[i]))
		i++;
	for (; i < depth; i++)
		if (!is_detour(symbols, frames, i))
			ret_indexes[count++] = i;
	return count;
}
