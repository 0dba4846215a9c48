#include "runtime/python/lines.h"

#include "runtime/python/layout.h"

// Six bits to a byte, and the seventh says that more follow. The lowest bit of all is the sign.
static uint32_t read_signed(const uint8_t *at, const uint8_t *end)
{
	uint32_t value = 0;
	for (unsigned shift = 0; at < end && shift < 30; shift += 6) {
		value |= (uint32_t)(*at & 63) << shift;
		if (!(*at++ & 64))
			break;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

// Only the first byte of an entry has its top bit set. It gives the entry's form, and how many
// two-byte instructions that covers. See InternalDocs/code_objects.md in CPython.
static uint32_t find_location(const uint8_t *lines, size_t size, uint32_t line, uint32_t offset)
{
	enum {
		SAME_LINE = 10,
		NO_COLUMNS = 13,
		NO_LINE = 15
	};
	for (size_t at = 0; at < size; at++) {
		if (!(lines[at] & 128))
			continue;
		unsigned form = lines[at] >> 3 & 15, covered = 2 * ((lines[at] & 7) + 1);
		if (form >= NO_COLUMNS && form != NO_LINE)
			line += read_signed(lines + at + 1, lines + size);
		else if (form > SAME_LINE && form != NO_LINE)
			line += form - SAME_LINE;
		if (offset < covered)
			return form == NO_LINE ? 0 : line;
		offset -= covered;
	}
	return 0;
}

// In 3.10, each pair of bytes is the size of a range of instructions, and how far its line is from
// the one before. See Objects/lnotab_notes.txt in CPython.
static uint32_t find_range(const uint8_t *lines, size_t size, uint32_t line, uint32_t offset)
{
	enum {
		NO_LINE = 128
	};
	for (size_t at = 0; at + 1 < size; at += 2) {
		bool has_line = lines[at + 1] != NO_LINE;
		line += has_line ? (uint32_t)(int8_t)lines[at + 1] : 0;
		if (offset < lines[at])
			return has_line ? line : 0;
		offset -= lines[at];
	}
	return 0;
}

// Before that, each pair says how far on the next line starts, and how far its number is from the
// one before. The last line has no end, so it is not believed if the table may have been cut.
static uint32_t find_start(const uint8_t *lines, size_t size, uint32_t line, uint32_t offset)
{
	for (size_t at = 0; at + 1 < size; at += 2) {
		if (offset < lines[at])
			return line;
		offset -= lines[at];
		line += (uint32_t)(int8_t)lines[at + 1];
	}
	return size < sizeof((struct script_code_record){}.lines) ? line : 0;
}

int python_find_line(const uint8_t *lines, size_t size, int first_line, uint32_t position)
{
	uint32_t offset = position & PYTHON_OFFSET_UNKNOWN, line = (uint32_t)first_line;
	enum python_line_format format = position >> PYTHON_FORMAT_SHIFT;
	if (offset == PYTHON_OFFSET_UNKNOWN)
		return 0;
	if (offset != PYTHON_OFFSET_NOT_BEGUN)
		line = format == PYTHON_LOCATIONS     ? find_location(lines, size, line, offset)
		       : format == PYTHON_LINE_RANGES ? find_range(lines, size, line, offset)
						      : find_start(lines, size, line, offset);
	return line > INT32_MAX ? 0 : (int)line;
}
