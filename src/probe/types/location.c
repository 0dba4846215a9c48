#include "probe/types/location.h"

#include <dwarf.h>
#include <string.h>

#include "probe/types/dwarf_types.h"

bool location_exists(Dwarf_Die *parameter)
{
	return dwarf_hasattr(parameter, DW_AT_location) ||
	       dwarf_hasattr(parameter, DW_AT_const_value);
}

// Reads DW_OP_regN, or DW_OP_bregN with its offset. Returns the register, or -1 for anything else.
static int read_register(const Dwarf_Op *operation, struct piece *ret)
{
	uint8_t atom = operation->atom;
	uint64_t number;
	if (atom == DW_OP_regx || (atom >= DW_OP_reg0 && atom <= DW_OP_reg31)) {
		number = atom == DW_OP_regx ? operation->number : (uint64_t)atom - DW_OP_reg0;
		*ret = (struct piece){ .kind = PIECE_VALUE };
	} else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
		number = atom - DW_OP_breg0;
		*ret = (struct piece){ .kind = PIECE_MEMORY, .number = (int64_t)operation->number };
	} else {
		return -1;
	}
	ret->reg = number < REGISTER_PC ? (uint8_t)number : REGISTER_PC;
	return ret->reg;
}

static void keep_rule(void *context, uint64_t address, const struct unwind_rule *rule)
{
	(void)address;
	*(struct unwind_rule *)context = *rule;
}

static bool find_frame_base(const struct location_query *query, struct piece *ret)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;
	if (dwarf_getlocation_addr(dwarf_attr(query->function, DW_AT_frame_base, &attribute),
				   query->address, &operations, &count, 1) != 1 ||
	    count != 1)
		return false;
	if (operations->atom != DW_OP_call_frame_cfa)
		return !query->is_entry && (unsigned)read_register(operations, ret) < REGISTER_PC;

	struct unwind_rule rule = { 0 };
	cfi_rows(code_cfi(query->code), query->address, query->address + 1,
		 &(struct row_sink){ .add = keep_rule, .context = &rule });
	*ret = (struct piece){ .reg = rule.cfa_base, .number = rule.cfa_offset };
	return rule.kind == RULE_STEP && !rule.cfa_scale && !rule.cfa_loaded;
}

// Reads the first operation of an expression, as an address unless it names a register.
static bool read_operand(const struct location_query *query, Dwarf_Attribute *attribute,
			 const Dwarf_Op *operation, struct piece *ret)
{
	uint8_t atom = operation->atom;
	Dwarf_Attribute inner;
	Dwarf_Op *operations;
	size_t count;
	if (atom == DW_OP_fbreg) {
		if (!find_frame_base(query, ret))
			return false;
		ret->kind = PIECE_MEMORY;
		ret->number = (int64_t)((uint64_t)ret->number + operation->number);
		// At the entry, only the caller's part of the stack holds anything.
		return !query->is_entry || ret->number >= CALL_PUSH_SIZE;
	}
	if (atom == DW_OP_addr) {
		*ret = (struct piece){ .kind = PIECE_MEMORY,
				       .reg = REGISTER_PC,
				       .number = (int64_t)(operation->number - query->address) };
		return true;
	}
	if ((atom >= DW_OP_lit0 && atom <= DW_OP_lit31) ||
	    (atom >= DW_OP_const1u && atom <= DW_OP_consts)) {
		*ret = (struct piece){ .kind = PIECE_CONSTANT,
				       .number = atom >= DW_OP_lit0 ? atom - DW_OP_lit0
								    : (int64_t)operation->number };
		return true;
	}
	if (atom == DW_OP_entry_value || atom == DW_OP_GNU_entry_value)
		return query->is_entry &&
		       dwarf_getlocation_attr(attribute, operation, &inner) == 0 &&
		       dwarf_getlocation(&inner, &operations, &count) == 0 && count == 1 &&
		       (unsigned)read_register(operations, ret) < REGISTER_PC &&
		       ret->kind == PIECE_VALUE;
	return (unsigned)read_register(operation, ret) < REGISTER_PC;
}

// Adds the piece that an expression describes, if it is a simple one.
static void add_piece(const struct location_query *query, Dwarf_Attribute *attribute,
		      const Dwarf_Op *operations, size_t count, struct piece span,
		      struct place *place)
{
	struct piece piece;
	if (count && read_register(operations, &piece) == REGISTER_PC)
		place->gap = GAP_FLOAT;
	bool is_value = count == 2 && operations[1].atom == DW_OP_stack_value;
	if ((count != 1 && !is_value) || !read_operand(query, attribute, operations, &piece))
		return;
	if (is_value && piece.kind == PIECE_MEMORY)
		piece.kind = PIECE_VALUE;
	if (piece.kind != PIECE_MEMORY &&
	    (span.size > sizeof(uint64_t) || (piece.kind == PIECE_CONSTANT && !is_value)))
		return;
	piece.offset = span.offset;
	piece.size = span.size;
	place_add(place, piece);
}

static bool is_argument_register(const struct piece *piece)
{
	static const uint8_t registers[] = { ARGUMENT_REGISTERS };
	return piece->kind == PIECE_VALUE && memchr(registers, piece->reg, sizeof(registers));
}

static struct place read_constant(Dwarf_Attribute *attribute, uint64_t size)
{
	struct place place = { .gap = GAP_REMOVED };
	Dwarf_Word number;
	if (size <= sizeof(number) && dwarf_formudata(attribute, &number) == 0)
		place_add(&place,
			  (struct piece){ 0, (uint32_t)size, PIECE_CONSTANT, 0, (int64_t)number });
	return place;
}

struct place location_find(const struct location_query *query, Dwarf_Die *parameter, uint64_t size)
{
	Dwarf_Attribute attribute;
	if (!dwarf_attr(parameter, DW_AT_location, &attribute))
		return read_constant(dwarf_attr(parameter, DW_AT_const_value, &attribute), size);

	Dwarf_Op *operations;
	size_t count, first = 0;
	struct place place = { .gap = GAP_ELSEWHERE };
	if (dwarf_getlocation_addr(&attribute, query->address, &operations, &count, 1) != 1)
		return place;

	uint64_t offset = 0;
	for (size_t i = 0; i < count; i++) {
		if (operations[i].atom != DW_OP_piece)
			continue;
		if (operations[i].number > size - offset)
			break;
		add_piece(query, &attribute, operations + first, i - first,
			  (struct piece){ .offset = (uint32_t)offset,
					  .size = (uint32_t)operations[i].number },
			  &place);
		offset += operations[i].number;
		first = i + 1;
	}
	if (!first)
		add_piece(query, &attribute, operations, count,
			  (struct piece){ .size = (uint32_t)size }, &place);

	unsigned form = dwarf_whatform(&attribute);
	bool is_list = form == DW_FORM_sec_offset || form == DW_FORM_loclistx ||
		       form == DW_FORM_data4 || form == DW_FORM_data8;
	for (unsigned i = 0; i < place.count && !is_list; i++) {
		const struct piece *piece = &place.pieces[i];
		bool holds_from_start =
			is_argument_register(piece) || piece->kind == PIECE_CONSTANT ||
			piece->reg == REGISTER_PC || (query->is_entry && piece->reg == REGISTER_SP);
		place.is_home |=
			query->is_entry && piece->kind == PIECE_MEMORY && piece->reg == REGISTER_SP;
		// Any other location for a whole function holds only once its prologue has put the
		// parameter there.
		if (!holds_from_start && !query->is_past_prologue)
			return (struct place){ .gap = GAP_ELSEWHERE };
	}
	return place;
}
