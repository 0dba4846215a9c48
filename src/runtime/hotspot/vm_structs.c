#include "runtime/hotspot/vm_structs.h"

#include "base/memory.h"

#define ENTRY_LIMIT 8192
#define ENTRY_SIZE_LIMIT 128
#define NAME_LIMIT 96

// One of the tables, which is an array of entries that ends with one without a name.
struct table {
	const struct runtime_image *image;
	const struct target *target;
	const char *prefix; // of the variables that describe it
	uint64_t address, stride;
	uint8_t entry[ENTRY_SIZE_LIMIT];
};

static uint64_t variable(const struct table *table, const char *suffix)
{
	OWNED(free) char *name = string_format("%s%s", table->prefix, suffix);
	uint64_t address = elf_dynamic_address(table->image->elf, name);
	return address ? target_word(table->target, table->image->load_bias + address) : 0;
}

static struct table table_open(const struct runtime_image *image, const struct target *target,
			       const char *prefix)
{
	struct table table = { .image = image, .target = target, .prefix = prefix };
	table.address = variable(&table, "s");
	table.stride = variable(&table, "EntryArrayStride");
	return table;
}

static bool table_read(struct table *table, size_t index)
{
	return index < ENTRY_LIMIT && table->stride && table->stride <= sizeof(table->entry) &&
	       target_read(table->target, table->address + index * table->stride, table->entry,
			   (uint32_t)table->stride);
}

static uint64_t column(const struct table *table, uint64_t offset)
{
	uint64_t word = 0;
	if (offset <= sizeof(table->entry) - sizeof(word))
		memcpy(&word, table->entry + offset, sizeof(word));
	return word;
}

static void read_types(struct table *table, struct vm_structs *structs)
{
	uint64_t name_at = variable(table, "EntryTypeNameOffset"),
		 size_at = variable(table, "EntrySizeOffset");
	for (size_t i = 0; table_read(table, i) && column(table, name_at); i++) {
		OWNED(free)
		char *name = target_text(table->target, column(table, name_at), NAME_LIMIT);
		map_obtain(&structs->entries, name ?: "")->size = column(table, size_at);
	}
}

static uint64_t size_of_type(const struct vm_structs *structs, const char *type)
{
	const char *bare = strncmp(type, "volatile ", 9) == 0 ? type + 9
			   : strncmp(type, "const ", 6) == 0  ? type + 6
							      : type;
	return strchr(bare, '*') ? sizeof(uint64_t) : map_entry(&structs->entries, bare).size;
}

static void read_fields(struct table *table, struct vm_structs *structs)
{
	uint64_t owner_at = variable(table, "EntryTypeNameOffset"),
		 name_at = variable(table, "EntryFieldNameOffset"),
		 type_at = variable(table, "EntryTypeStringOffset"),
		 is_static_at = variable(table, "EntryIsStaticOffset"),
		 offset_at = variable(table, "EntryOffsetOffset"),
		 address_at = variable(table, "EntryAddressOffset");
	for (size_t i = 0; table_read(table, i) && column(table, owner_at); i++) {
		OWNED(free)
		char *owner = target_text(table->target, column(table, owner_at), NAME_LIMIT);
		OWNED(free)
		char *name = target_text(table->target, column(table, name_at), NAME_LIMIT);
		OWNED(free)
		char *type = target_text(table->target, column(table, type_at), NAME_LIMIT);
		OWNED(free) char *key = string_format("%s::%s", owner ?: "", name ?: "");
		uint64_t size = size_of_type(structs, type ?: "");
		struct vm_entry *entry = map_obtain(&structs->entries, key);
		entry->place = column(table, (uint32_t)column(table, is_static_at) ? address_at
										   : offset_at);
		entry->size = size;
	}
}

bool vm_structs_read(const struct runtime_image *image, const struct target *target,
		     struct vm_structs *ret)
{
	struct table types = table_open(image, target, "gHotSpotVMType"),
		     fields = table_open(image, target, "gHotSpotVMStruct");
	read_types(&types, ret);
	read_fields(&fields, ret);
	return ret->entries.count;
}

void vm_structs_deinit(struct vm_structs *structs)
{
	map_free(&structs->entries);
}

struct vm_entry vm_structs_find(struct vm_structs *structs, const char *names)
{
	OWNED(free) char *copy = string_copy(names);
	for (char *name, *rest = copy; (name = strsep(&rest, " "));) {
		const struct vm_entry *entry = map_find(&structs->entries, name);
		if (entry || strcmp(name, "-") == 0)
			return entry ? *entry : (struct vm_entry){ 0 };
	}
	structs->missing = structs->missing ?: names;
	return (struct vm_entry){ 0 };
}

struct hotspot_field vm_structs_field(struct vm_structs *structs, const char *names)
{
	struct vm_entry entry = vm_structs_find(structs, names);
	if (entry.key && (entry.place > UINT16_MAX || !entry.size || entry.size > sizeof(uint64_t)))
		structs->missing = structs->missing ?: names;
	return (struct hotspot_field){ (uint16_t)entry.place, (uint16_t)entry.size };
}

uint64_t vm_structs_static(struct vm_structs *structs, const struct target *target,
			   const char *names)
{
	struct vm_entry entry = vm_structs_find(structs, names);
	return target_number(target, entry.place, (uint32_t)entry.size);
}
