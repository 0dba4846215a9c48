#include "probe/types/go_types.h"

#include <string.h>

#include "base/map.h"
#include "base/memory.h"
#include "object/elf.h"

#define DESCRIPTORS_SIZE_LIMIT (256U << 20)
#define REMEMBERED_LIMIT 65536
// The name begins with a star that is not part of it, so that T and *T can share one.
#define FLAG_EXTRA_STAR 2

struct go_types {
	uint8_t *bytes; // from runtime.types to runtime.etypes
	size_t size;
	MAP(PAIR(uint64_t, char *)) names; // by hash and offset; NULL if it has none
};

bool go_type_points_to_itab(const struct type *type)
{
	return !strcmp(type->name, "*internal/abi.ITab") || !strcmp(type->name, "*runtime.itab");
}

bool go_type_points_to_descriptor(const struct type *type)
{
	return !strcmp(type->name, "*internal/abi.Type") || !strcmp(type->name, "*runtime._type");
}

// The table of symbols that names frames has only those of code.
static uint64_t find_symbol(Elf *elf, const char *name)
{
	Elf_Scn *section = elf_find_section(elf, ".symtab");
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Shdr header;
	GElf_Sym symbol;
	for (int i = 0; data && gelf_getshdr(section, &header) && gelf_getsym(data, i, &symbol);
	     i++)
		if (strcmp(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "", name) == 0)
			return symbol.st_value;
	return 0;
}

struct go_types *go_types_create(int fd)
{
	struct go_types *types = NEW(struct go_types);
	OWNED(elf_end) Elf *elf = elf_open(fd);
	uint64_t start = find_symbol(elf, "runtime.types"),
		 size = find_symbol(elf, "runtime.etypes") - start;
	Elf_Data *data =
		start && size <= DESCRIPTORS_SIZE_LIMIT ? elf_contents_at(elf, start, size) : NULL;
	if (data) {
		types->size = data->d_size;
		types->bytes = memcpy(memory_zeroed(types->size + 1, 1), data->d_buf, types->size);
	}
	return types;
}

void go_types_destroy(struct go_types *types)
{
	if (!types)
		return;
	map_each(name, types->names)
		free(name->value);
	map_free(&types->names);
	free(types->bytes);
	free(types);
}

// Another module's offset would lead to the wrong name, or into the middle of one.
static bool is_in_file(const struct go_types *types, const struct go_type_part *part)
{
	for (size_t at = 0; at + sizeof(*part) <= types->size; at += sizeof(uint64_t)) {
		const struct go_type_part *own = (const struct go_type_part *)(types->bytes + at);
		if (own->hash == part->hash && own->name == part->name)
			return true;
	}
	return false;
}

// A name is a byte of flags, its length at seven bits a byte, and its text.
static char *read_name(const struct go_types *types, const struct go_type_part *part)
{
	size_t at = (size_t)part->name + 1, length = 0;
	for (unsigned shift = 0; shift < 21 && at < types->size; shift += 7) {
		length |= (size_t)(types->bytes[at] & 0x7f) << shift;
		if (types->bytes[at++] & 0x80)
			continue;
		size_t skipped = !!(part->flags & FLAG_EXTRA_STAR);
		return length > skipped && length <= types->size - at
			       ? string_format("%.*s", (int)(length - skipped),
					       (const char *)types->bytes + at + skipped)
			       : NULL;
	}
	return NULL;
}

const char *go_types_name(struct go_types *types, const struct go_type_part *part)
{
	if (part->name <= 0)
		return NULL;
	uint64_t key = (uint64_t)part->hash << 32 | (uint32_t)part->name;
	if (map_position(&types->names, key) < 0 && types->names.count < REMEMBERED_LIMIT)
		map_set(&types->names, key,
			is_in_file(types, part) ? read_name(types, part) : NULL);
	return map_get(&types->names, key);
}
