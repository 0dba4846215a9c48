#include "symbols/split_link.h"

#include <dwarf.h>

#include "base/memory.h"
#include "object/elf.h"
#include "object/elf_writer.h"

// The program's sections that a split unit refers to. Each may also have an older, compressed form.
static const char *const shared_sections[][2] = {
	{ ".debug_addr", ".zdebug_addr" },
	{ ".debug_ranges", ".zdebug_ranges" },
	{ ".debug_rnglists", ".zdebug_rnglists" },
};

// The attributes that say where the unit's part of those begins.
static const unsigned bases[] = { DW_AT_addr_base, DW_AT_rnglists_base, DW_AT_GNU_addr_base,
				  DW_AT_GNU_ranges_base };

// It is large enough for all that is put in it here.
struct buffer {
	uint8_t bytes[128];
	size_t size;
};

// A unit of one entry, and the abbreviation that lists its attributes.
struct stand_in {
	struct buffer info, abbreviation;
};

static void put_bytes(struct buffer *buffer, const void *bytes, size_t size)
{
	memcpy(buffer->bytes + buffer->size, bytes, size);
	buffer->size += size;
}

static void put_number(struct buffer *buffer, uint64_t number, size_t size)
{
	put_bytes(buffer, &number, size);
}

static void put_uleb128(struct buffer *buffer, unsigned number)
{
	for (; number >= 0x80; number >>= 7)
		put_number(buffer, number | 0x80, 1);
	put_number(buffer, number, 1);
}

static void put_attribute(struct stand_in *unit, unsigned name, unsigned form, const void *value,
			  size_t size)
{
	put_uleb128(&unit->abbreviation, name);
	put_uleb128(&unit->abbreviation, form);
	put_bytes(&unit->info, value, size);
}

// Leaves room for the length. The abbreviation is at offset 0.
static void put_header(struct buffer *info, Dwarf_Half version, uint64_t id)
{
	put_number(info, 0, 4);
	put_number(info, version, 2);
	if (version >= 5) {
		put_number(info, DW_UT_skeleton, 1);
		put_number(info, sizeof(uint64_t), 1);
		put_number(info, 0, 4);
		put_number(info, id, 8);
	} else {
		put_number(info, 0, 4);
		put_number(info, sizeof(uint64_t), 1);
	}
}

static struct stand_in write_stand_in(Dwarf_Die *skeleton, int split_fd)
{
	struct stand_in unit = { 0 };
	Dwarf_Half version = 0;
	uint64_t id = 0;
	dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, NULL, NULL);
	put_header(&unit.info, version, id);
	put_uleb128(&unit.info, 1);
	put_uleb128(&unit.abbreviation, 1);
	put_uleb128(&unit.abbreviation, version >= 5 ? DW_TAG_skeleton_unit : DW_TAG_compile_unit);
	put_number(&unit.abbreviation, DW_CHILDREN_no, 1);

	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", split_fd);
	put_attribute(&unit, version >= 5 ? DW_AT_dwo_name : DW_AT_GNU_dwo_name, DW_FORM_string,
		      path, strlen(path) + 1);
	if (version < 5)
		put_attribute(&unit, DW_AT_GNU_dwo_id, DW_FORM_data8, &id, 8);

	Dwarf_Attribute attribute;
	uint64_t value;
	if (dwarf_formaddr(dwarf_attr(skeleton, DW_AT_low_pc, &attribute), &value) == 0)
		put_attribute(&unit, DW_AT_low_pc, DW_FORM_addr, &value, 8);
	for (size_t i = 0; i < COUNT_OF(bases); i++)
		if (dwarf_formudata(dwarf_attr(skeleton, bases[i], &attribute), &value) == 0)
			put_attribute(&unit, bases[i], DW_FORM_sec_offset, &value, 4);

	put_number(&unit.abbreviation, 0, 3); // ends the attributes, and then the abbreviations
	uint32_t length = (uint32_t)(unit.info.size - sizeof(length));
	memcpy(unit.info.bytes, &length, sizeof(length));
	return unit;
}

// The shared sections are large. So each is written as one byte, and once that has been read it is
// pointed at the program's own.
static void share_sections(Elf *elf, Elf *program)
{
	for (size_t i = 0; i < COUNT_OF(shared_sections); i++) {
		const char *const *names = shared_sections[i];
		Elf_Data *own = elf_getdata(elf_find_section(elf, names[0]), NULL);
		const Elf_Data *shared = elf_getdata(elf_find_section(program, names[0])
							     ?: elf_find_section(program, names[1]),
						     NULL);
		if (own) {
			own->d_buf = shared ? shared->d_buf : NULL;
			own->d_size = shared ? shared->d_size : 0;
		}
	}
}

struct split_link split_link_make(Dwarf_Die *skeleton, int fd)
{
	struct split_link link = { 0 };
	if (fd < 0)
		return link;
	struct stand_in unit = write_stand_in(skeleton, fd);
	OWNED_ARRAY struct elf_piece_array pieces = { 0 };
	array_push(&pieces, (struct elf_piece){ ".debug_info", unit.info.bytes, unit.info.size });
	array_push(&pieces, (struct elf_piece){ ".debug_abbrev", unit.abbreviation.bytes,
						unit.abbreviation.size });
	for (size_t i = 0; i < COUNT_OF(shared_sections); i++)
		array_push(&pieces, (struct elf_piece){ shared_sections[i][0], "", 1 });

	CLEANUP(close_fd) int own = elf_write_pieces(pieces);
	link.elf = elf_open(own);
	share_sections(link.elf, dwarf_getelf(dwarf_cu_getdwarf(skeleton->cu)));
	link.dwarf = link.elf ? dwarf_begin_elf(link.elf, DWARF_C_READ, NULL) : NULL;
	elf_stop_reading(link.elf);

	// Asking for the split unit's root is what makes libdw open the file, and compare the ids.
	Dwarf_CU *first;
	if (dwarf_get_units(link.dwarf, NULL, &first, NULL, NULL, NULL, &link.root) != 0 ||
	    !link.root.addr)
		split_link_deinit(&link);
	return link;
}

void split_link_deinit(struct split_link *link)
{
	dwarf_end(link->dwarf);
	elf_end(link->elf);
	*link = (struct split_link){ 0 };
}
