// The format is in section 6.2 of the DWARF 5 standard.
#include "symbols/line_table.h"

#include <dwarf.h>

#include "symbols/discarded_code.h"

#define FIRST_REGISTERS ((struct line_row){ .file = 1, .line = 1 })

// What an instruction of the program did, besides changing registers.
enum effect {
	EFFECT_NONE,
	EFFECT_ROW,
	EFFECT_END_OF_SEQUENCE,
};

struct line_table line_table_start(const Elf_Data *section, Dwarf_Die *root)
{
	struct line_table table = { .registers = FIRST_REGISTERS };
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	if (!section || !section->d_buf ||
	    dwarf_formudata(dwarf_attr(root, DW_AT_stmt_list, &attribute), &offset) != 0)
		return table;

	struct cursor rest = { section->d_buf, (uint8_t *)section->d_buf + section->d_size, false };
	cursor_split(&rest, offset);
	uint64_t length = cursor_unsigned(&rest, 4);
	bool is_64_bit = length == UINT32_MAX;
	table.program = cursor_split(&rest, is_64_bit ? cursor_unsigned(&rest, 8) : length);
	uint64_t version = cursor_unsigned(&table.program, 2);
	if (version >= 5)
		cursor_split(&table.program,
			     2); // the sizes of an address and of a segment selector

	uint64_t header_size = cursor_unsigned(&table.program, is_64_bit ? 8 : 4);
	struct cursor header = cursor_split(&table.program, header_size);
	table.instruction_size = cursor_byte(&header);
	if (version >= 4)
		cursor_byte(
			&header); // the operations in an instruction, which is 1 on our machines
	cursor_byte(&header); // whether rows are statements
	table.line_base = (int8_t)cursor_byte(&header);
	table.line_range = cursor_byte(&header);
	table.first_special = cursor_byte(&header);
	table.operand_counts = cursor_split(&header, table.first_special - 1ULL);
	table.program.failed |= header.failed || version < 2 || version > 5 || !table.line_range;
	return table;
}

static void advance(struct line_table *table, uint64_t instructions)
{
	table->registers.address += instructions * table->instruction_size;
}

static enum effect run_extended(struct line_table *table)
{
	uint64_t size = cursor_uleb128(&table->program);
	struct cursor operands = cursor_split(&table->program, size);
	uint8_t opcode = cursor_byte(&operands);
	if (opcode == DW_LNE_set_address && size - 1 <= sizeof(uint64_t)) {
		table->registers.address = cursor_unsigned(&operands, size - 1);
		// gold adds an offset to the later addresses of a sequence, so the first decides.
		if (!table->is_in_sequence)
			table->is_discarded = address_is_discarded(table->registers.address);
	}
	return opcode == DW_LNE_end_sequence ? EFFECT_END_OF_SEQUENCE : EFFECT_NONE;
}

static enum effect run_instruction(struct line_table *table)
{
	struct line_row *registers = &table->registers;
	uint8_t opcode = cursor_byte(&table->program);
	if (opcode >= table->first_special) {
		int special = opcode - table->first_special;
		advance(table, (uint64_t)(special / table->line_range));
		registers->line += (uint32_t)(table->line_base + special % table->line_range);
		return EFFECT_ROW;
	}

	switch (opcode) {
	case 0:
		return run_extended(table);
	case DW_LNS_copy:
		return EFFECT_ROW;
	case DW_LNS_advance_pc:
		advance(table, cursor_uleb128(&table->program));
		break;
	case DW_LNS_const_add_pc:
		advance(table, (uint64_t)((UINT8_MAX - table->first_special) / table->line_range));
		break;
	case DW_LNS_fixed_advance_pc:
		registers->address += cursor_unsigned(&table->program, 2);
		break;
	case DW_LNS_advance_line:
		registers->line += (uint32_t)cursor_sleb128(&table->program);
		break;
	case DW_LNS_set_file:
		registers->file = cursor_uleb128(&table->program);
		break;
	case DW_LNS_set_prologue_end:
		registers->ends_prologue = true;
		break;
	default:
		for (unsigned i = 0; i < table->operand_counts.at[opcode - 1]; i++)
			cursor_uleb128(&table->program);
	}
	return EFFECT_NONE;
}

// A row's end is known only from the row after it, so the program runs one row ahead.
bool line_table_next(struct line_table *table)
{
	while (cursor_has_more(&table->program)) {
		enum effect effect = run_instruction(table);
		if (effect == EFFECT_NONE)
			continue;

		bool has_row = table->is_in_sequence && !table->is_discarded;
		table->row = table->next;
		table->end = table->registers.address;
		table->next = table->registers;
		table->registers.ends_prologue = false;
		table->is_in_sequence = effect == EFFECT_ROW;
		if (effect == EFFECT_END_OF_SEQUENCE)
			table->registers = FIRST_REGISTERS;
		if (has_row)
			return true;
	}
	return false;
}
