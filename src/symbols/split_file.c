// A package's format is in section 7.3.5 of the DWARF 5 standard. Version 2 of the index is the one
// that GNU's tools write for DWARF 4.
#include "symbols/split_file.h"

#include "base/cursor.h"
#include "base/memory.h"
#include "object/elf.h"
#include "object/elf_writer.h"

#define STRINGS ".debug_str.dwo"
#define STRING_OFFSETS ".debug_str_offsets.dwo"
#define COLUMN_LIMIT 16

// The sections that are needed, with the numbers by which each version of the index knows them.
static const struct kind {
	const char *name;
	uint32_t in_version_2, in_version_5;
} kinds[] = {
	{ ".debug_info.dwo", 1, 1 },	 { ".debug_types.dwo", 0, 0 },
	{ ".debug_abbrev.dwo", 3, 3 },	 { ".debug_loc.dwo", 5, 0 },
	{ ".debug_loclists.dwo", 0, 5 }, { ".debug_rnglists.dwo", 0, 8 },
	{ STRING_OFFSETS, 6, 6 },	 { STRINGS, 0, 0 },
};

struct split_file {
	Elf *elf;
	struct elf_piece_array sections; // in the order of `kinds`
	const Elf_Data *index; // or NULL
	bool has_types_apart;
};

DEFINE_ARRAY(string_offset_array, uint32_t);

static struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ bytes, bytes ? (const uint8_t *)bytes + size : NULL, !bytes };
}

static uint64_t item_at(struct cursor items, uint64_t number, size_t size)
{
	cursor_split(&items, number * size);
	return cursor_unsigned(&items, size);
}

// gcc writes a section for each unit of types, so a name may come many times.
static bool read_sections(struct split_file *file, const char *wanted, uint64_t *room)
{
	size_t names;
	if (elf_getshdrstrndx(file->elf, &names) < 0)
		return false;
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) ||
		    strcmp(elf_strptr(file->elf, names, header.sh_name) ?: "", wanted) != 0)
			continue;
		if (elf_section_size(section) > *room)
			return false;
		*room -= elf_section_size(section);
		const Elf_Data *data = elf_section_contents(section);
		if (data)
			array_push(&file->sections,
				   (struct elf_piece){ wanted, data->d_buf, data->d_size });
	}
	return true;
}

struct split_file *split_file_read(int fd)
{
	OWNED(split_file_destroy) struct split_file *file = NEW(struct split_file);
	file->elf = elf_open(fd);
	if (!elf_find_section(file->elf, kinds[0].name))
		return NULL;
	uint64_t room = SECTION_SIZE_LIMIT;
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (!read_sections(file, kinds[i].name, &room))
			return NULL;

	file->index = elf_section_contents(elf_find_section(file->elf, ".debug_cu_index"));
	// The third word of an index is its number of units.
	const Elf_Data *types =
		elf_section_contents(elf_find_section(file->elf, ".debug_tu_index"));
	file->has_types_apart = types && item_at(cursor_over(types->d_buf, types->d_size), 2, 4);
	elf_stop_reading(file->elf);
	return TAKE(file);
}

void split_file_destroy(struct split_file *file)
{
	if (!file)
		return;
	array_free(&file->sections);
	elf_end(file->elf);
	free(file);
}

bool split_file_is_package(const struct split_file *file)
{
	return file->index;
}

bool split_file_has_types_apart(const struct split_file *file)
{
	return file && file->has_types_apart;
}

static struct cursor whole_section(const struct split_file *file, const char *name)
{
	array_each(section, file->sections)
		if (strcmp(section->section, name) == 0)
			return cursor_over(section->bytes, section->size);
	return cursor_over(NULL, 0);
}

// A package's index is a hash table of ids, which gives rows, counted from 1. A row has an offset
// and a size in each column, and the columns are sections.
struct index {
	uint64_t version, column_count, row_count, slot_count;
	struct cursor ids, rows, columns, offsets, sizes;
};

static bool read_index(const Elf_Data *data, struct index *ret)
{
	struct cursor rest = cursor_over(data->d_buf, data->d_size);
	ret->version = cursor_unsigned(&rest, 4);
	ret->column_count = cursor_unsigned(&rest, 4);
	ret->row_count = cursor_unsigned(&rest, 4);
	ret->slot_count = cursor_unsigned(&rest, 4);
	if ((ret->version != 2 && ret->version != 5) || ret->column_count > COLUMN_LIMIT)
		return false;
	ret->ids = cursor_split(&rest, 8 * ret->slot_count);
	ret->rows = cursor_split(&rest, 4 * ret->slot_count);
	ret->columns = cursor_split(&rest, 4 * ret->column_count);
	ret->offsets = cursor_split(&rest, 4 * ret->column_count * ret->row_count);
	ret->sizes = cursor_split(&rest, 4 * ret->column_count * ret->row_count);
	return !rest.failed;
}

// Returns 0 if there is none.
static uint64_t find_row(const struct index *index, uint64_t id)
{
	uint64_t mask = index->slot_count - 1, stride = (id >> 32 & mask) | 1;
	for (uint64_t tries = 0; tries < index->slot_count; tries++) {
		uint64_t slot = (id + tries * stride) & mask, row = item_at(index->rows, slot, 4);
		if (!row || item_at(index->ids, slot, 8) == id)
			return row <= index->row_count ? row : 0;
	}
	return 0;
}

// The part of a section that belongs to a row. It has failed if there is none.
static struct cursor part_of(const struct split_file *file, const struct index *index, uint64_t row,
			     const struct kind *kind)
{
	uint32_t number = index->version == 2 ? kind->in_version_2 : kind->in_version_5;
	for (uint64_t column = 0; number && column < index->column_count; column++) {
		if (item_at(index->columns, column, 4) != number)
			continue;
		uint64_t cell = (row - 1) * index->column_count + column;
		struct cursor rest = whole_section(file, kind->name);
		cursor_split(&rest, item_at(index->offsets, cell, 4));
		return cursor_split(&rest, item_at(index->sizes, cell, 4));
	}
	return cursor_over(NULL, 0);
}

static int write_within(struct elf_piece_array pieces, uint64_t *room)
{
	array_each(piece, pieces) {
		if (piece->size > *room)
			return -1;
		*room -= piece->size;
	}
	return elf_write_pieces(pieces);
}

// All of a package's units share its strings. Copying them for each would take too long, so a unit
// gets just its own, with new offsets. Returns false if they are damaged or take more than `room`.
static bool gather_strings(struct cursor all, struct cursor old_offsets, uint64_t room, FILE *out,
			   struct string_offset_array *offsets)
{
	for (uint64_t size = 0; cursor_has_more(&old_offsets);) {
		struct cursor rest = all;
		cursor_split(&rest, cursor_unsigned(&old_offsets, 4));
		const uint8_t *end = cursor_has_more(&rest)
					     ? memchr(rest.at, '\0', (size_t)(rest.end - rest.at))
					     : NULL;
		if (!end || size > room)
			return false;
		array_push(offsets, (uint32_t)size);
		size += fwrite(rest.at, 1, (size_t)(end + 1 - rest.at), out);
	}
	return true;
}

static int extract_from_package(const struct split_file *file, uint64_t id, uint64_t *room)
{
	struct index index;
	uint64_t row = read_index(file->index, &index) ? find_row(&index, id) : 0;
	if (!row)
		return -1;

	OWNED_ARRAY struct elf_piece_array pieces = { 0 };
	struct cursor old_offsets = cursor_over(NULL, 0);
	for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
		struct cursor part = part_of(file, &index, row, kind);
		// Of the strings' offsets, only the header that DWARF 5 gives them stays as it is.
		if (strcmp(kind->name, STRING_OFFSETS) == 0) {
			old_offsets = part;
			part = cursor_split(&old_offsets, index.version == 5 ? 8 : 0);
		}
		if (!part.failed)
			array_push(&pieces, (struct elf_piece){ kind->name, part.at,
								(size_t)(part.end - part.at) });
	}

	OWNED_ARRAY struct string_offset_array offsets = { 0 };
	OWNED(free) char *strings = NULL;
	size_t size;
	FILE *out = memory_stream(&strings, &size);
	bool is_sound =
		gather_strings(whole_section(file, STRINGS), old_offsets, *room, out, &offsets);
	fclose(out);
	array_push(&pieces, (struct elf_piece){ STRING_OFFSETS, offsets.items, 4 * offsets.count });
	array_push(&pieces, (struct elf_piece){ STRINGS, strings, size });
	return is_sound ? write_within(pieces, room) : -1;
}

int split_file_extract(const struct split_file *file, uint64_t id, uint64_t *room)
{
	if (file->index)
		return extract_from_package(file, id, room);

	OWNED_ARRAY struct elf_piece_array pieces = { 0 };
	array_each(section, file->sections)
		array_push(&pieces, *section);
	// libdw 0.188 would read past the end of a last string that has no NUL.
	array_push(&pieces, (struct elf_piece){ STRINGS, "", 1 });
	return write_within(pieces, room);
}
