#include "symbols/symbol_table.h"

#include <malloc.h>

#include "base/memory.h"
#include "base/sort.h"
#include "object/debug_file.h"
#include "object/go_table.h"
#include "symbols/plt.h"

// How many symbols that lie inside a larger one are looked past.
#define NESTING_LIMIT 8

struct symbol_table {
	ARRAY(struct symbol) symbols; // sorted, one for each address
	struct symbol_array stubs; // only with aliases
	bool has_aliases;
	struct symbol_array all; // sorted, with them
	ARRAY(char *) name_blocks;
	size_t counts[SYMBOL_SOURCE_COUNT];
	size_t memory;
};

static Elf_Scn *find_table(Elf *elf, GElf_Word type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	return NULL;
}

static uint64_t code_section_end(Elf *elf, size_t index)
{
	GElf_Shdr header;
	if (!gelf_getshdr(elf_getscn(elf, index), &header) || !(header.sh_flags & SHF_EXECINSTR))
		return 0;
	return header.sh_addr + header.sh_size;
}

static bool describe_symbol(Elf *elf, const GElf_Sym *entry, bool with_labels,
			    struct symbol *symbol)
{
	int type = GELF_ST_TYPE(entry->st_info), binding = GELF_ST_BIND(entry->st_info);
	// Names that begin with '$' mark where code and data alternate on Arm.
	if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
	    entry->st_shndx == SHN_UNDEF || !symbol->name[0] || symbol->name[0] == '$')
		return false;

	uint64_t size = entry->st_size;
	if (!size || type == STT_NOTYPE) {
		uint64_t end = code_section_end(elf, entry->st_shndx);
		if (end <= entry->st_value || (!size && !with_labels))
			return false;
		size = size ?: end - entry->st_value;
	}
	symbol->address = entry->st_value;
	symbol->size = size > UINT32_MAX ? UINT32_MAX : (uint32_t)size;
	symbol->is_label = !entry->st_size;
	symbol->is_local = binding == STB_LOCAL;
	symbol->is_function = type != STT_NOTYPE;
	symbol->is_indirect = type == STT_GNU_IFUNC;
	return true;
}

// The version of a dynamic symbol, unless it is the one that programs are now linked to.
static const char *old_version(Elf *elf, int index)
{
	enum {
		VERSION_HIDDEN = 0x8000
	};
	GElf_Shdr header = { 0 };
	GElf_Versym version;
	if (!gelf_getversym(elf_section_contents(find_table(elf, SHT_GNU_versym, &header)), index,
			    &version) ||
	    !(version & VERSION_HIDDEN))
		return NULL;

	Elf_Data *definitions = elf_section_contents(find_table(elf, SHT_GNU_verdef, &header));
	GElf_Verdef definition;
	GElf_Verdaux name;
	for (uint64_t at = 0; at < INT32_MAX && gelf_getverdef(definitions, (int)at, &definition);
	     at += definition.vd_next ?: INT32_MAX)
		if (definition.vd_ndx == (version & ~VERSION_HIDDEN) &&
		    gelf_getverdaux(definitions, (int)(at + definition.vd_aux), &name))
			return elf_strptr(elf, header.sh_link, name.vda_name);
	return NULL;
}

static bool read_table(struct symbol_table *table, Elf *elf, enum symbol_source source)
{
	GElf_Shdr header = { 0 };
	Elf_Scn *section =
		find_table(elf, source == SYMBOLS_DYNSYM ? SHT_DYNSYM : SHT_SYMTAB, &header);
	Elf_Data *entries = elf_section_contents(section);
	Elf_Data *strings = entries ? elf_section_contents(elf_getscn(elf, header.sh_link)) : NULL;
	if (!strings)
		return false;

	char *names =
		memcpy(memory_zeroed(strings->d_size + 1, 1), strings->d_buf, strings->d_size);
	array_push(&table->name_blocks, names);

	GElf_Sym entry;
	for (int i = 0; gelf_getsym(entries, i, &entry); i++) {
		if (entry.st_name >= strings->d_size)
			continue;
		// A label reaches to the next symbol, which is safe only if the table has them all.
		struct symbol symbol = { .name = names + entry.st_name };
		if (describe_symbol(elf, &entry, source != SYMBOLS_DYNSYM, &symbol)) {
			const char *version = table->has_aliases && source == SYMBOLS_DYNSYM
						      ? old_version(elf, i)
						      : NULL;
			if (version) {
				array_push(&table->name_blocks,
					   string_format("%s@%s", symbol.name, version));
				symbol.name = array_last(&table->name_blocks);
			}
			array_push(&table->symbols, symbol);
			table->counts[source]++;
		}
	}
	return true;
}

static void read_go_table(struct symbol_table *table, Elf *elf)
{
	OWNED(go_table_destroy) struct go_table *go = go_table_create(elf);
	struct go_function function;
	// In a crafted file the names could overlap, so their copies are limited to the size of the
	// table.
	size_t room = go_table_size(go);
	for (size_t i = 0; go_table_function(go, i, &function) && strlen(function.name) < room;
	     i++) {
		if (!*function.name || !function.values[GO_FRAME_SIZE])
			continue;
		room -= strlen(function.name);
		array_push(&table->name_blocks, string_copy(function.name));
		array_push(&table->symbols,
			   (struct symbol){ .address = function.start,
					    .name = array_last(&table->name_blocks),
					    .size = (uint32_t)(function.end - function.start),
					    .is_function = true });
		table->counts[SYMBOLS_GO]++;
	}
}

// Among the names of one address, the one that a programmer would have called comes first.
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;
	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	return COMPARE(a->is_label, b->is_label) ?:
	       COMPARE(a->is_local, b->is_local) ?:
	       COMPARE(strspn(a->name, "_"), strspn(b->name, "_")) ?:
	       COMPARE(!!strchr(a->name, '@') && !strstr(a->name, "@@"),
		       !!strchr(b->name, '@') && !strstr(b->name, "@@")) ?:
	       COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@")) ?:
	       strcmp(a->name, b->name);
}

// Keeps one symbol for each address, and no label that lies inside a function.
static void settle(struct symbol_table *table)
{
	size_t kept = 0;
	array_sort_by_number(&table->symbols, address, compare_symbols);
	if (table->has_aliases && !table->all.count)
		array_each(symbol, table->symbols)
			array_push(&table->all, *symbol);
	array_each(symbol, table->symbols) {
		struct symbol *last = kept ? &table->symbols.items[kept - 1] : NULL;
		bool is_inside = last && symbol->address - last->address < last->size;
		if (is_inside &&
		    (symbol->address == last->address || (symbol->is_label && !last->is_label)))
			continue;
		if (is_inside && last->is_label)
			last->size = (uint32_t)(symbol->address - last->address);
		table->symbols.items[kept++] = *symbol;
	}
	if (table->symbols.count)
		array_resize(&table->symbols, kept);
}

static void add_plt(struct symbol_table *table, Elf *elf)
{
	OWNED_ARRAY struct plt_entry_array entries = plt_entries(elf);
	OWNED_ARRAY struct symbol_array added = { 0 };
	array_each(entry, entries) {
		const char *target = entry->name ?: symbol_table_find(table, entry->resolver);
		if (!target)
			continue;
		char *name = string_format("%.*s@plt", (int)strcspn(target, "@"), target);
		array_push(&table->name_blocks, name);
		array_push(&added, (struct symbol){ .address = entry->address,
						    .name = name,
						    .size = entry->size });
	}
	array_each(symbol, added)
		array_push(&table->symbols, *symbol);
	table->counts[SYMBOLS_PLT] = added.count;
	if (added.count)
		settle(table);
	if (table->has_aliases)
		table->stubs = TAKE(added);
}

static struct symbol_table *create(struct object *object, bool with_aliases)
{
	struct symbol_table *table = NEW(struct symbol_table);
	table->has_aliases = with_aliases;
	CLEANUP(close_fd) int fd = object_open_part(object, OBJECT_TABLES);
	OWNED(elf_end) Elf *elf = elf_open(fd);
	if (!elf)
		return table;

	if (!read_table(table, elf, SYMBOLS_SYMTAB)) {
		CLEANUP(close_fd) int debug_fd = debug_file_open(object, OBJECT_TABLES);
		OWNED(elf_end) Elf *debug = elf_open(debug_fd);
		if (!read_table(table, debug, SYMBOLS_DEBUG_FILE)) {
			CLEANUP(close_fd) int embedded_fd = debug_file_embedded(elf);
			OWNED(elf_end) Elf *embedded = elf_open(embedded_fd);
			read_table(table, embedded, SYMBOLS_MINI_DEBUG_INFO);
		}
	}
	// A probe needs to know a function's ABI, which only the symbol tables' names tell.
	if (!with_aliases)
		read_go_table(table, elf);
	read_table(table, elf, SYMBOLS_DYNSYM);
	settle(table);
	add_plt(table, elf);

	if (!object_is_intact(object, fd))
		array_free(&table->symbols);
	table->memory = table->symbols.capacity * sizeof(struct symbol);
	array_each(block, table->name_blocks)
		table->memory += malloc_usable_size(*block);
	return table;
}

struct symbol_table *symbol_table_create(struct object *object)
{
	return create(object, false);
}

struct symbol_table *symbol_table_create_with_aliases(struct object *object)
{
	return create(object, true);
}

void symbol_table_destroy(struct symbol_table *table)
{
	if (!table)
		return;
	array_each(block, table->name_blocks)
		free(*block);
	array_free(&table->name_blocks);
	array_free(&table->symbols);
	array_free(&table->all);
	array_free(&table->stubs);
	free(table);
}

const struct symbol *symbol_table_symbol(const struct symbol_table *table, uint64_t address)
{
	size_t count = array_count_up_to(table->symbols, address, address);
	for (size_t back = 1; back <= count && back <= NESTING_LIMIT; back++) {
		const struct symbol *symbol = &table->symbols.items[count - back];
		if (address - symbol->address < symbol->size)
			return symbol;
	}
	return NULL;
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbol = symbol_table_symbol(table, address);
	return symbol ? symbol->name : NULL;
}

uint64_t symbol_table_stub(const struct symbol_table *table, const char *name)
{
	OWNED(free) char *wanted = string_format("%.*s@plt", (int)strcspn(name, "@"), name);
	array_each(stub, table->stubs)
		if (strcmp(stub->name, wanted) == 0)
			return stub->address;
	return 0;
}

struct symbol_array symbol_table_all(const struct symbol_table *table)
{
	return table->all;
}

size_t symbol_table_count(const struct symbol_table *table, enum symbol_source source)
{
	return table->counts[source];
}

size_t symbol_table_memory(const struct symbol_table *table)
{
	return table->memory;
}
