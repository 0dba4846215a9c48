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
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA_1_18 = 38,
	MODULE_FUNCTION_DATA_1_20 = 40,
	MODULE_WORDS,
};

struct go_table {
	Elf *elf;
	struct cursor bytes;
	struct header header;
	uint64_t text, function_data_address;
	Elf_Data *function_data; // read when it is first needed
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

struct go_table *go_table_create(Elf *elf)
{
	OWNED(go_table_destroy) struct go_table *table = NEW(struct go_table);
	table->elf = elf;
	uint64_t address = find_header(table), words[MODULE_WORDS] = { 0 };
	if (!address || (!find_module_in(table, ".go.module", address, words) &&
			 !find_module_in(table, ".noptrdata", address, words) &&
			 !find_relocated_module(table, address, words)))
		return NULL;
	table->text = words[MODULE_TEXT];
	table->function_data_address =
		words[table->header.magic == MAGIC_1_18 ? MODULE_FUNCTION_DATA_1_18
							: MODULE_FUNCTION_DATA_1_20];
	return TAKE(table);
}

void go_table_destroy(struct go_table *table)
{
	free(table);
}

size_t go_table_size(const struct go_table *table)
{
	return table ? (size_t)(table->bytes.end - table->bytes.at) : 0;
}

// The list has two words for each function: its offset in the code, and that of its description.
static uint64_t function_start(const struct go_table *table, size_t index)
{
	return table->text + word_at(skip(table->bytes, table->header.functions), 8 * index);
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

const char *go_table_file(const struct go_table *table, const struct go_function *function,
			  int32_t number)
{
	const struct header *header = &table->header;
	uint32_t offset = word_at(part(table, header->units, header->files),
				  4 * ((uint64_t)function->unit + (uint32_t)number));
	return number < 0 ? NULL : string_at(part(table, header->files, header->values), offset);
}

const char *go_table_inlined(struct go_table *table, const struct go_function *function,
			     int32_t number, uint64_t *ret_call_site)
{
	if (number < 0 || function->inlined_calls == UINT32_MAX)
		return NULL;
	if (!table->function_data)
		table->function_data = elf_contents_at(table->elf, table->function_data_address,
						       SECTION_SIZE_LIMIT);
	bool is_old = table->header.magic == MAGIC_1_18;
	struct cursor call = skip(bytes_of(table->function_data),
				  function->inlined_calls + (uint64_t)number * (is_old ? 20 : 16) +
					  (is_old ? 12 : 4));
	uint32_t name = (uint32_t)cursor_unsigned(&call, 4);
	*ret_call_site = function->start + cursor_unsigned(&call, 4);
	return call.failed || *ret_call_site >= function->end ? NULL : name_at(table, name);
}
