// The layouts are those of pcHeader, moduledata, _func and inlinedCall in Go's runtime package.
#include "object/go_table.h"

#include "base/memory.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

struct header {
	uint32_t magic;
	uint8_t zero[2], instruction_size, pointer_size;
	uint64_t function_count, file_count, unused;
	uint64_t names, units, files, values, functions; // offsets from here
};

// Words of the module's description.
enum {
	MODULE_NAMES = 1,
	MODULE_FIRST_FUNCTION = 20,
	MODULE_TEXT = 22,
	// The address of the functions' data (gofunc) is in one of the words from here on. It is 38
	// in Go 1.18, 40 from 1.20 and 43 in 1.27, and the magic does not change with it.
	MODULE_FUNCTION_DATA_FROM = 38,
	MODULE_WORDS = 52,
};

struct go_table {
	Elf *elf;
	struct cursor bytes;
	struct header header;
	uint64_t module[MODULE_WORDS];
	bool has_sought_function_data; // which is done when it is first needed
	Elf_Data *function_data; // or NULL
};

static struct cursor bytes_of(const Elf_Data *data)
{
	const uint8_t *bytes = data ? data->d_buf : NULL;
	return (struct cursor){ bytes, bytes ? bytes + data->d_size : NULL, !bytes };
}

static struct cursor skip(struct cursor cursor, uint64_t size)
{
	cursor_split(&cursor, size);
	return cursor;
}

static uint32_t word_at(struct cursor cursor, uint64_t offset)
{
	cursor_split(&cursor, offset);
	return (uint32_t)cursor_unsigned(&cursor, sizeof(uint32_t));
}

// The part of the table from one of its header's offsets to the next.
static struct cursor part(const struct go_table *table, uint64_t start, uint64_t end)
{
	struct cursor rest = skip(table->bytes, start);
	return cursor_split(&rest, end - start);
}

static const char *string_at(struct cursor strings, uint64_t offset)
{
	enum {
		LENGTH_LIMIT = 65536
	};
	cursor_split(&strings, offset);
	size_t room = strings.failed ? 0 : (size_t)(strings.end - strings.at);
	return room && memchr(strings.at, '\0', room < LENGTH_LIMIT ? room : LENGTH_LIMIT)
		       ? (const char *)strings.at
		       : NULL;
}

// Before Go 1.26, a C linker merges the table of a PIE into other data. Returns its address, or 0.
static uint64_t find_header(struct go_table *table)
{
	GElf_Shdr place;
	Elf_Scn *section = elf_find_section(table->elf, ".gopclntab")
				   ?: elf_find_section(table->elf, ".data.rel.ro.gopclntab");
	if (!section && elf_find_section(table->elf, ".go.buildinfo"))
		section = elf_find_section(table->elf, ".data.rel.ro");
	const Elf_Data *data = elf_section_contents(section);
	if (!data || !gelf_getshdr(section, &place))
		return 0;

	struct header *header = &table->header;
	for (size_t at = 0; at + sizeof(*header) <= data->d_size; at += sizeof(uint64_t)) {
		memcpy(header, (const char *)data->d_buf + at, sizeof(*header));
		if ((header->magic == MAGIC_1_18 || header->magic == MAGIC_1_20) &&
		    header->pointer_size == sizeof(uint64_t) && header->instruction_size &&
		    header->function_count < data->d_size / sizeof(uint64_t)) {
			table->bytes = skip(bytes_of(data), at);
			return place.sh_addr + at;
		}
	}
	return 0;
}

// The module's description begins with the address of the header.
static bool find_module_in(const struct go_table *table, const char *section, uint64_t address,
			   uint64_t words[MODULE_WORDS])
{
	const size_t size = MODULE_WORDS * sizeof(uint64_t);
	const Elf_Data *data = elf_section_contents(elf_find_section(table->elf, section));
	for (size_t at = 0; data && at + size <= data->d_size; at += sizeof(uint64_t)) {
		const char *bytes = (const char *)data->d_buf + at;
		if (memcmp(bytes, &address, sizeof(address)) != 0)
			continue;
		memcpy(words, bytes, size);
		if (words[MODULE_NAMES] == address + table->header.names)
			return true;
	}
	return false;
}

// Some linkers leave a PIE's addresses to its relocations alone.
static bool find_relocated_module(const struct go_table *table, uint64_t address,
				  uint64_t words[MODULE_WORDS])
{
	Elf_Data *data = elf_section_contents(elf_find_section(table->elf, ".rela.dyn"));
	GElf_Rela entry;
	uint64_t module = 0;
	for (int i = 0; gelf_getrela(data, i, &entry); i++)
		if ((uint64_t)entry.r_addend == address + table->header.names)
			module = entry.r_offset - MODULE_NAMES * sizeof(uint64_t);
	for (int i = 0; module && gelf_getrela(data, i, &entry); i++)
		if (entry.r_offset - module < MODULE_WORDS * sizeof(uint64_t))
			words[(entry.r_offset - module) / sizeof(uint64_t)] =
				(uint64_t)entry.r_addend;
	return words[0] == address;
}

// The list has two words for each function: its offset in the code, and that of its description.
static uint64_t function_start(const struct go_table *table, size_t index)
{
	return table->module[MODULE_TEXT] +
	       word_at(skip(table->bytes, table->header.functions), 8 * index);
}

struct go_table *go_table_create(Elf *elf)
{
	OWNED(go_table_destroy) struct go_table *table = NEW(struct go_table);
	table->elf = elf;
	uint64_t address = find_header(table), *words = table->module;
	if (!address || (!find_module_in(table, ".go.module", address, words) &&
			 !find_module_in(table, ".noptrdata", address, words) &&
			 !find_relocated_module(table, address, words)))
		return NULL;
	// If a new version moved the address of the code, every function would be misplaced.
	return function_start(table, 0) == words[MODULE_FIRST_FUNCTION] ? TAKE(table) : NULL;
}

void go_table_destroy(struct go_table *table)
{
	free(table);
}

size_t go_table_size(const struct go_table *table)
{
	return table ? (size_t)(table->bytes.end - table->bytes.at) : 0;
}

static const char *name_at(const struct go_table *table, uint32_t offset)
{
	return string_at(part(table, table->header.names, table->header.units), offset);
}

bool go_table_function(const struct go_table *table, size_t index, struct go_function *ret)
{
	enum {
		IS_OUTERMOST = 1,
		SWITCHES_STACKS = 2,
		TABLE_OF_INLINED_CALL = 2,
		DATA_OF_INLINED_CALLS = 3,
	};
	if (!table || index >= table->header.function_count)
		return false;
	struct cursor list = skip(table->bytes, table->header.functions);
	struct cursor fields = skip(list, word_at(list, 8 * index + 4));
	*ret = (struct go_function){ .start = function_start(table, index),
				     .end = function_start(table, index + 1),
				     .name = name_at(table, word_at(fields, 4)) ?: "",
				     .unit = word_at(fields, 32),
				     .inlined_calls = UINT32_MAX };
	if (ret->end < ret->start || ret->end - ret->start > UINT32_MAX) {
		ret->end = ret->start;
		return true;
	}
	ret->values[GO_FRAME_SIZE] = word_at(fields, 16);
	ret->values[GO_FILE] = word_at(fields, 20);
	ret->values[GO_LINE] = word_at(fields, 24);

	// After a last word of flags come the offsets of further tables, and then those of data.
	struct cursor rest = skip(fields, table->header.magic == MAGIC_1_18 ? 36 : 40);
	uint64_t table_count = word_at(fields, 28), flags = cursor_unsigned(&rest, 4);
	ret->is_outermost = flags >> 8 & IS_OUTERMOST;
	ret->switches_stacks = flags >> 8 & SWITCHES_STACKS;
	if (table_count > TABLE_OF_INLINED_CALL && flags >> 24 > DATA_OF_INLINED_CALLS) {
		ret->values[GO_INLINED_CALL] = word_at(rest, 4ULL * TABLE_OF_INLINED_CALL);
		ret->inlined_calls = word_at(rest, 4 * (table_count + DATA_OF_INLINED_CALLS));
	}
	return true;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *ret)
{
	size_t low = 0, high = table ? table->header.function_count : 0;
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		*(function_start(table, middle) <= address ? &low : &high) = middle;
	}
	return go_table_function(table, low, ret) && address >= ret->start && address < ret->end;
}

struct go_run go_runs(const struct go_table *table, const struct go_function *function,
		      enum go_value which)
{
	struct cursor values = part(table, table->header.values, table->header.functions);
	values.failed |= !function->values[which];
	return (struct go_run){ .end = function->start,
				.value = -1,
				.rest = skip(values, function->values[which]),
				.instruction_size = table->header.instruction_size };
}

// A run is the change of the value, with its sign in the lowest bit, and then its length.
bool go_run_next(struct go_run *run)
{
	uint32_t change = (uint32_t)cursor_uleb128(&run->rest);
	if (!change && run->has_begun)
		return false;
	uint32_t length = (uint32_t)cursor_uleb128(&run->rest);
	run->has_begun = true;
	run->value = (int32_t)((uint32_t)run->value + (-(change & 1) ^ change >> 1));
	run->start = run->end;
	run->end += (uint64_t)length * run->instruction_size;
	return !run->rest.failed && run->end > run->start;
}

int32_t go_value_at(const struct go_table *table, const struct go_function *function,
		    enum go_value which, uint64_t address)
{
	struct go_run run = go_runs(table, function, which);
	while (go_run_next(&run))
		if (address < run.end)
			return run.value;
	return -1;
}

const char *go_table_file(const struct go_table *table, const struct go_function *function,
			  int32_t number)
{
	const struct header *header = &table->header;
	uint32_t offset = word_at(part(table, header->units, header->files),
				  4 * ((uint64_t)function->unit + (uint32_t)number));
	return number < 0 ? NULL : string_at(part(table, header->files, header->values), offset);
}

static uint64_t inlined_call_size(const struct go_table *table)
{
	return table->header.magic == MAGIC_1_18 ? 20 : 16;
}

// Reads the entry of an inlined call. Returns the callee's name, or NULL if it cannot be an entry.
static const char *read_inlined_call(const struct go_table *table,
				     const struct go_function *function, struct cursor entry,
				     uint64_t *ret_call_site)
{
	entry = skip(entry, table->header.magic == MAGIC_1_18 ? 12 : 4);
	uint32_t offset = (uint32_t)cursor_unsigned(&entry, 4);
	*ret_call_site = function->start + cursor_unsigned(&entry, 4);
	const char *name = name_at(table, offset);
	bool is_whole_name = name && *name && (!offset || !name[-1]);
	return is_whole_name && !entry.failed && *ret_call_site < function->end ? name : NULL;
}

// Tries an address on the first inlined call of some functions. Such a call is made by the function
// itself, and not by other inlined code. Zeros would pass for a call of the table's first name, so
// that name does not count.
static bool is_function_data(const struct go_table *table, uint64_t address)
{
	enum {
		SAMPLE_SIZE = 32
	};
	unsigned tried = 0, sound = 0;
	struct go_function function;
	for (size_t i = 0; tried < SAMPLE_SIZE && go_table_function(table, i, &function); i++) {
		if (function.inlined_calls == UINT32_MAX)
			continue;
		uint64_t call_site;
		const Elf_Data *entry = elf_contents_at(
			table->elf, address + function.inlined_calls, inlined_call_size(table));
		const char *name = read_inlined_call(table, &function, bytes_of(entry), &call_site);
		tried++;
		sound += name && name != name_at(table, 0) &&
			 go_value_at(table, &function, GO_INLINED_CALL, call_site) < 0;
	}
	return 4 * sound > 3 * tried;
}

static Elf_Data *find_function_data(const struct go_table *table)
{
	for (size_t word = MODULE_FUNCTION_DATA_FROM; word < MODULE_WORDS; word++)
		if (is_function_data(table, table->module[word]))
			return elf_contents_at(table->elf, table->module[word], SECTION_SIZE_LIMIT);
	return NULL;
}

const char *go_table_inlined(struct go_table *table, const struct go_function *function,
			     int32_t number, uint64_t *ret_call_site)
{
	if (number < 0 || function->inlined_calls == UINT32_MAX)
		return NULL;
	if (!table->has_sought_function_data)
		table->function_data = find_function_data(table);
	table->has_sought_function_data = true;
	uint64_t offset = function->inlined_calls + (uint64_t)number * inlined_call_size(table);
	return read_inlined_call(table, function, skip(bytes_of(table->function_data), offset),
				 ret_call_site);
}

bool go_table_lacks_inlined_calls(const struct go_table *table)
{
	return table && table->has_sought_function_data && !table->function_data;
}
