#include "unwind/cfi_program.h"

#include <dwarf.h>

#include "unwind/expression.h"

#define REMEMBERED_LIMIT 16

struct program {
	const struct cfi_section *section;
	const struct cie *cie;
	const struct row_sink *sink;
	uint64_t location, start, end;
	struct cfi_state state;
	bool is_moved; // only the offset of the CFA has changed since the last row
	struct unwind_rule initial;
	struct cfi_state remembered[REMEMBERED_LIMIT];
	unsigned remembered_count;
};

static int slot_of(const struct program *program, uint64_t column)
{
	if (column == program->cie->return_address_column)
		return SLOT_RETURN_ADDRESS;
	for (int slot = SLOT_SP; slot < SLOT_COUNT; slot++)
		if (column == slot_register((unsigned)slot))
			return slot;
	return -1;
}

static inline void set_column(struct program *program, uint64_t column, struct symbolic value)
{
	int slot = slot_of(program, column);
	if (slot >= 0)
		rule_set_slot(&program->state.rule, (unsigned)slot, value);
	if (slot == SLOT_RETURN_ADDRESS)
		program->state.is_root = false;
}

static void restore_column(struct program *program, uint64_t column)
{
	int slot = slot_of(program, column);
	if (slot < 0)
		return;
	struct unwind_rule *rule = &program->state.rule;
	rule->place[slot] = program->initial.place[slot];
	rule->base[slot] = program->initial.base[slot];
	rule->offset[slot] = program->initial.offset[slot];
	program->state.is_root &= slot != SLOT_RETURN_ADDRESS;
}

// The lazy-binding resolver of glibc 2.36 for arm64 leaves the two words that the PLT pushed out of
// its frame, though it finds the return address among them.
static bool forgets_pushed_words(const struct unwind_rule *rule)
{
	return REGISTER_RETURN_ADDRESS != REGISTER_PC &&
	       rule->place[SLOT_RETURN_ADDRESS] == PLACE_MEMORY &&
	       rule->base[SLOT_RETURN_ADDRESS] == BASE_CFA &&
	       rule->offset[SLOT_RETURN_ADDRESS] == 8;
}

static inline void add_row(struct program *program, uint64_t pc, const struct symbolic *cfa)
{
	static const struct unwind_rule root = { .kind = RULE_ROOT },
					unsupported = { .kind = RULE_UNSUPPORTED };
	struct cfi_state *state = &program->state;
	const struct row_sink *sink = program->sink;
	if (program->is_moved && (int64_t)cfa->offset == (int32_t)cfa->offset) {
		state->rule.cfa_offset = (int32_t)cfa->offset;
		sink->add_moved(sink->context, pc, &state->rule);
		return;
	}
	struct unwind_rule corrected;
	const struct unwind_rule *rule = state->is_root			   ? &root
					 : rule_set_cfa(&state->rule, cfa) ? &state->rule
									   : &unsupported;
	if (forgets_pushed_words(rule)) {
		corrected = *rule;
		corrected.offset[SLOT_SP] = 16;
		rule = &corrected;
	}
	sink->add(sink->context, pc, rule);
	program->is_moved = sink->add_moved && rule == &state->rule && cfa == &state->cfa;
}

// An expression of the pc becomes plain rows, so that no walk has to evaluate one.
static void add_expression_rows(struct program *program, uint64_t pc, uint64_t end)
{
	// Where the values repeat, one round of them is enough.
	struct symbolic values[EXPRESSION_PERIOD];
	enum pc_use use = PC_UNUSED;
	for (uint64_t i = 0; pc + i < end && (!i || use != PC_UNUSED); i++) {
		struct symbolic *cfa = &values[i % EXPRESSION_PERIOD];
		if (i < EXPRESSION_PERIOD || use == PC_USED)
			*cfa = expression_evaluate(program->state.cfa_expression, NULL, pc + i,
						   &use);
		if (!i || !symbolic_equal(*cfa, values[(i - 1) % EXPRESSION_PERIOD]))
			add_row(program, pc + i, cfa);
	}
}

// Emits the current state for the addresses up to `next`.
static inline void advance_to(struct program *program, uint64_t next)
{
	uint64_t pc = program->location > program->start ? program->location : program->start,
		 end = next < program->end ? next : program->end;
	if (program->state.cfa_expression.at)
		add_expression_rows(program, pc, end);
	else if (pc < end)
		add_row(program, pc, &program->state.cfa);
	if (next > program->location)
		program->location = next;
}

static void advance_by(struct program *program, uint64_t steps)
{
	advance_to(program, program->location + steps * program->cie->code_alignment);
}

static struct cursor read_block(struct cursor *code)
{
	return cursor_split(code, cursor_uleb128(code));
}

static struct symbolic read_column_expression(struct cursor *code)
{
	enum pc_use use = PC_UNUSED;
	struct symbolic cfa = symbolic_cfa(0);
	struct symbolic value = expression_evaluate(read_block(code), &cfa, 0, &use);
	return use == PC_UNUSED ? value : SYMBOLIC_UNKNOWN;
}

// Reads an offset that is scaled by the data alignment.
static uint64_t read_scaled(const struct program *program, struct cursor *code, bool is_signed)
{
	return (is_signed ? cursor_sleb128(code) : cursor_uleb128(code)) *
	       program->cie->data_alignment;
}

// Each of these three runs one group of instructions, and returns false for any other.
static bool run_column_instruction(struct program *program, uint8_t opcode, struct cursor *code)
{
	struct cursor operands = *code;
	uint64_t column = cursor_uleb128(&operands);
	struct symbolic value;

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		value = symbolic_load(symbolic_cfa(
			read_scaled(program, &operands, opcode == DW_CFA_offset_extended_sf)));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		value = symbolic_load(symbolic_cfa(-read_scaled(program, &operands, false)));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		value = symbolic_cfa(
			read_scaled(program, &operands, opcode == DW_CFA_val_offset_sf));
		break;
	case DW_CFA_register:
		value = symbolic_register(cursor_uleb128(&operands), 0);
		break;
	case DW_CFA_same_value:
		value = symbolic_register(column, 0);
		break;
	case DW_CFA_undefined:
		value = SYMBOLIC_UNKNOWN;
		break;
	case DW_CFA_expression:
		value = symbolic_load(read_column_expression(&operands));
		break;
	case DW_CFA_val_expression:
		value = read_column_expression(&operands);
		break;
	default:
		return false;
	}

	*code = operands;
	set_column(program, column, value);
	if (opcode == DW_CFA_undefined && column == program->cie->return_address_column)
		program->state.is_root = true;
	return true;
}

static bool run_cfa_instruction(struct program *program, uint8_t opcode, struct cursor *code)
{
	struct cfi_state *state = &program->state;
	switch (opcode) {
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
		state->cfa = symbolic_register(cursor_uleb128(code), state->cfa.offset);
		state->cfa_expression.at = NULL;
		if (opcode == DW_CFA_def_cfa)
			state->cfa.offset = cursor_uleb128(code);
		else if (opcode == DW_CFA_def_cfa_sf)
			state->cfa.offset = read_scaled(program, code, true);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		state->cfa.offset = read_scaled(program, code, true);
		return true;
	case DW_CFA_def_cfa_expression:
		state->cfa_expression = read_block(code);
		return true;
	default:
		return false;
	}
}

static bool run_control_instruction(struct program *program, uint8_t opcode, struct cursor *code)
{
	switch (opcode) {
	case DW_CFA_AARCH64_negate_ra_state: // signatures are stripped whether there is one or not
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb128(code);
		return true;
	case DW_CFA_set_loc:
		advance_to(program, cfi_pointer_read(program->section, code,
						     program->cie->pointer_encoding));
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance_by(program,
			   cursor_unsigned(code, (size_t)1 << (opcode - DW_CFA_advance_loc1)));
		return true;
	case DW_CFA_restore_extended:
		restore_column(program, cursor_uleb128(code));
		return true;
	case DW_CFA_remember_state:
		if (program->remembered_count == REMEMBERED_LIMIT)
			return false;
		program->remembered[program->remembered_count++] = program->state;
		return true;
	case DW_CFA_restore_state:
		if (!program->remembered_count)
			return false;
		program->state = program->remembered[--program->remembered_count];
		return true;
	default:
		return false;
	}
}

static bool run_other_instruction(struct program *program, uint8_t opcode, struct cursor *code)
{
	if (opcode == DW_CFA_def_cfa_offset) {
		program->state.cfa.offset = cursor_uleb128(code);
		return true;
	}
	// An advance changes no rule.
	program->is_moved &= opcode >= DW_CFA_advance_loc1 && opcode <= DW_CFA_advance_loc4;
	if ((opcode & 0xc0) == DW_CFA_offset)
		set_column(program, opcode & 0x3f,
			   symbolic_load(symbolic_cfa(read_scaled(program, code, false))));
	else if ((opcode & 0xc0) == DW_CFA_restore)
		restore_column(program, opcode & 0x3f);
	else
		return run_cfa_instruction(program, opcode, code) ||
		       run_control_instruction(program, opcode, code) ||
		       run_column_instruction(program, opcode, code);
	return true;
}

// Most instructions advance or move the CFA by a small amount. Those are run
// here, where the place in the code can stay in a register.
static bool run(struct program *program, struct cursor code)
{
	for (const uint8_t *at = code.at; at < code.end && program->location < program->end;) {
		uint8_t opcode = *at++;
		bool has_small_operand = at < code.end && *at < 0x80;
		if ((opcode & 0xc0) == DW_CFA_advance_loc) {
			advance_by(program, opcode & 0x3f);
		} else if (opcode == DW_CFA_def_cfa_offset && has_small_operand) {
			program->state.cfa.offset = *at++;
		} else if (opcode != DW_CFA_nop) {
			code.at = at;
			if (!run_other_instruction(program, opcode, &code) || code.failed)
				return false;
			at = code.at;
		}
	}
	return !code.failed;
}

static bool run_cie(struct program *program, struct cie_outcome *last)
{
	const struct cie *cie = program->cie;
	if (last->instructions == cie->instructions.at) {
		program->state = last->state;
		program->initial = last->state.rule;
		return true;
	}

	struct cfi_state *state = &program->state;
	*state = (struct cfi_state){ .cfa = SYMBOLIC_UNKNOWN, .rule.kind = RULE_STEP };
	rule_set_slot(&state->rule, SLOT_RETURN_ADDRESS,
		      symbolic_register(cie->return_address_column, 0));
	rule_set_slot(&state->rule, SLOT_SP, symbolic_cfa(0));
	program->initial = state->rule;

	uint64_t location = program->location;
	bool is_sound = run(program, cie->instructions);
	program->initial = state->rule;
	// A CIE that made rows, or left a state to be restored, must be run for each function.
	if (is_sound && program->location == location && !program->remembered_count)
		*last = (struct cie_outcome){ cie->instructions.at, *state };
	return is_sound;
}

void cfi_program_run(const struct cfi_section *section, const struct fde *fde, uint64_t start,
		     uint64_t end, struct cie_outcome *last_cie, const struct row_sink *sink)
{
	if (fde->cie.is_signal_frame) {
		sink->add(sink->context, start, &(struct unwind_rule){ .kind = RULE_SIGNAL });
		return;
	}

	// Not zeroed as a whole: `remembered` is large, and this runs for every function.
	struct program program;
	program.section = section;
	program.cie = &fde->cie;
	program.sink = sink;
	program.location = fde->start;
	program.start = start;
	program.end = end;
	program.remembered_count = 0;
	program.is_moved = false;
	if (!run_cie(&program, last_cie) || !run(&program, fde->instructions)) {
		program.state = (struct cfi_state){ .cfa = SYMBOLIC_UNKNOWN };
		program.is_moved = false;
	}
	advance_to(&program, end);
}
