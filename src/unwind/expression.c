#include "unwind/expression.h"

#include <dwarf.h>

#define STACK_LIMIT 8
#define SIZE_LIMIT 128

struct machine {
	struct symbolic stack[STACK_LIMIT];
	unsigned depth;
	bool failed;
};

static void push(struct machine *machine, struct symbolic value)
{
	if (machine->depth == STACK_LIMIT)
		machine->failed = true;
	else
		machine->stack[machine->depth++] = value;
}

static struct symbolic pop(struct machine *machine)
{
	machine->failed |= !machine->depth;
	return machine->depth ? machine->stack[--machine->depth] : SYMBOLIC_UNKNOWN;
}

static struct symbolic combine(uint8_t operation, struct symbolic a, struct symbolic b)
{
	if (operation == DW_OP_plus)
		return symbolic_add(a, b);
	if (operation == DW_OP_mul)
		return symbolic_multiply(a, b);
	if (!symbolic_is_constant(b))
		return SYMBOLIC_UNKNOWN;
	if (operation == DW_OP_minus)
		return symbolic_plus(a, -b.offset);
	if (operation == DW_OP_shl && b.offset < 64)
		return symbolic_multiply(a, symbolic_constant(1ULL << b.offset));
	if (symbolic_is_constant(a) && operation == DW_OP_and)
		return symbolic_constant(a.offset & b.offset);
	if (symbolic_is_constant(a) && operation == DW_OP_ge)
		return symbolic_constant((int64_t)a.offset >= (int64_t)b.offset);
	return SYMBOLIC_UNKNOWN;
}

// Returns false if `operation` is not one that pushes a constant.
static bool read_constant(uint8_t operation, struct cursor *code, uint64_t *ret)
{
	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31) {
		*ret = operation - DW_OP_lit0;
	} else if (operation >= DW_OP_const1u && operation <= DW_OP_const8s) {
		// These come in pairs, unsigned then signed, of doubling size.
		unsigned position = operation - DW_OP_const1u;
		size_t size = (size_t)1 << position / 2;
		*ret = position % 2 ? cursor_signed(code, size) : cursor_unsigned(code, size);
	} else if (operation == DW_OP_constu || operation == DW_OP_consts) {
		*ret = cursor_leb128(code, operation == DW_OP_consts);
	} else {
		return false;
	}
	return true;
}

static void operate(struct machine *machine, uint8_t operation, struct cursor *code)
{
	struct symbolic top = pop(machine);
	switch (operation) {
	case DW_OP_drop:
		break;
	case DW_OP_dup:
		push(machine, top);
		push(machine, top);
		break;
	case DW_OP_deref:
		push(machine, symbolic_load(top));
		break;
	case DW_OP_plus_uconst:
		push(machine, symbolic_plus(top, cursor_uleb128(code)));
		break;
	case DW_OP_plus:
	case DW_OP_minus:
	case DW_OP_mul:
	case DW_OP_shl:
	case DW_OP_and:
	case DW_OP_ge:
		push(machine, combine(operation, pop(machine), top));
		break;
	default:
		machine->failed = true;
	}
}

// Whether the next two operations keep only the remainder of a division by EXPRESSION_PERIOD.
static bool masks_next(struct cursor code)
{
	uint8_t first = cursor_byte(&code), second = cursor_byte(&code);
	return first == DW_OP_lit0 + EXPRESSION_PERIOD - 1 && second == DW_OP_and;
}

struct symbolic expression_evaluate(struct cursor code, const struct symbolic *initial, uint64_t pc,
				    enum pc_use *use)
{
	struct machine machine = { .failed = code.end - code.at > SIZE_LIMIT };
	if (initial)
		push(&machine, *initial);

	while (cursor_has_more(&code) && !machine.failed) {
		uint8_t operation = cursor_byte(&code);
		uint64_t constant;
		if (read_constant(operation, &code, &constant)) {
			push(&machine, symbolic_constant(constant));
		} else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31) {
			uint64_t number = operation - DW_OP_breg0, offset = cursor_sleb128(&code);
			// Only the low bits of the pc are of use, and loading does not change
			// those.
			if (number == REGISTER_PC && *use != PC_USED)
				*use = masks_next(code) ? PC_MASKED : PC_USED;
			push(&machine, number == REGISTER_PC ? symbolic_constant(pc + offset)
							     : symbolic_register(number, offset));
		} else {
			operate(&machine, operation, &code);
		}
	}
	struct symbolic result = pop(&machine);
	return machine.failed || code.failed ? SYMBOLIC_UNKNOWN : result;
}
