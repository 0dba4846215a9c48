// The procedure call standard of arm64, and the few kinds of its instructions that probes tell
// apart.
#include "probe/code/arch.h"

#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"
#include "probe/types/convention.h"

#define REGISTERS_OF_EACH_KIND 8
#define REGISTER_RESULT_ADDRESS 8

const struct arch_conventions arch_conventions = {
	.syscall_registers = { 0, 1, 2, 3, 4, 5 },
	.syscall_column = 1,
	.go_registers = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
	.go_integers = 16,
	.go_floats = 16,
};

// How many floating-point registers a value takes: up to four, if all its parts are alike.
static unsigned float_count(const struct type *type, struct scalar_array scalars)
{
	array_each(scalar, scalars)
		if ((scalar->type->kind != TYPE_FLOAT && !scalar->type->is_vector) ||
		    scalar->type->size != scalars.items->type->size ||
		    scalar->type->kind != scalars.items->type->kind)
			return 0;
	uint64_t count = scalars.count && scalars.items->type->size
				 ? type->size / scalars.items->type->size
				 : 0;
	return count <= 4 && !type->is_passed_by_reference ? (unsigned)count : 0;
}

static bool is_indirect(const struct type *type)
{
	return type->size > 2 * WORD || type->is_passed_by_reference;
}

struct place arch_place_result(struct allocation *used, struct type *type,
			       struct scalar_array scalars)
{
	(void)used;
	if (float_count(type, scalars) || !is_indirect(type))
		return arch_place_argument(&(struct allocation){ 0 }, type, scalars);
	// The function need not keep this register.
	struct place place = { .is_reference = true, .is_known_at_entry = true };
	convention_add_register(&place, REGISTER_RESULT_ADDRESS, 0, WORD);
	return place;
}

struct place arch_place_argument(struct allocation *used, struct type *type,
				 struct scalar_array scalars)
{
	unsigned floats = float_count(type, scalars);
	bool is_reference = !floats && is_indirect(type);
	uint64_t size = is_reference ? WORD : type->size;
	uint64_t alignment = !is_reference && type_alignment(type) > WORD ? 2 * WORD : WORD;
	unsigned *taken = floats ? &used->floats : &used->integers;
	unsigned count = floats ?: (unsigned)((size + WORD - 1) / WORD);

	struct place place = { .gap = floats ? GAP_FLOAT : "is empty" };
	*taken += !floats && alignment > WORD && *taken % 2;
	if (*taken + count > REGISTERS_OF_EACH_KIND) {
		*taken = REGISTERS_OF_EACH_KIND;
		place = convention_stack_slot(&used->stack, size, alignment);
	} else {
		for (unsigned i = 0; i < count && !floats; i++)
			convention_add_register(&place, *taken + i, i * WORD, size);
		*taken += count;
	}
	place.is_reference = is_reference;
	return place;
}

struct disassembler *arch_disassembler_create(void)
{
	return NULL;
}

void arch_disassembler_destroy(struct disassembler *disassembler)
{
	(void)disassembler;
}

// The target whose distance in words is the `bits` of `word` from bit `low` on.
static uint64_t target(uint32_t word, unsigned low, unsigned bits, uint64_t address)
{
	return address +
	       (uint64_t)((int64_t)((uint64_t)word << (64 - low - bits)) >> (64 - bits)) * 4;
}

// See arch/arm64/kernel/probes/decode-insn.c in Linux.
static bool can_be_probed(uint32_t word, enum operation_kind kind)
{
	bool is_exclusive = (word & 0x3f800000) == 0x08000000;
	bool is_literal = (word & 0x3b000000) == 0x18000000;
	bool is_signed_branch = (word & 0xfe000800) == 0xd6000800;
	bool is_system = (word & 0x1c000000) == 0x14000000 && kind == OPERATION_PLAIN;
	// nop, bti, and the hints that sign an address
	bool is_plain_hint = word == 0xd503201f || (word & 0xffffff3f) == 0xd503241f ||
			     (word & 0xffffff5f) == 0xd503231f || (word & 0xffffff5f) == 0xd503235f;
	return word >> 16 && !is_exclusive && !is_literal && !is_signed_branch &&
	       (!is_system || is_plain_hint);
}

// By the classes of the encoding, whose three register fields are mostly in the same bits.
static void note_operands(uint32_t word, struct operation *operation)
{
	bool first = !(word & 31), second = !(word >> 5 & 31), third = !(word >> 16 & 31);
	bool is_relative = (word & 0x1f000000) == 0x10000000,
	     is_literal = (word & 0x3b000000) == 0x18000000;
	operation->spoils_result = first && operation->kind == OPERATION_PLAIN;
	if (is_literal || (is_relative && !(word >> 31))) { // ldr, adr
		operation->data = target(word, 5, 19, operation->address);
	} else if ((word & 0x1c000000) == 0x10000000) { // with an immediate
		operation->reads_result =
			second && !is_relative && (word & 0x1f800000) != 0x12800000;
	} else if ((word & 0x0e000000) == 0x0a000000) { // on registers
		operation->reads_result = second || third;
	} else if ((word & 0x0a000000) == 0x08000000) { // loads and stores
		bool is_store = !(word & 0x04c00000), is_pair = (word & 0x38000000) == 0x28000000;
		operation->reads_result =
			second || (is_store && (first || (is_pair && !(word >> 10 & 31))));
	} else if ((word & 0x7c000000) == 0x34000000) { // cbz, tbz
		operation->reads_result = first;
	}
}

bool arch_disassemble(struct disassembler *disassembler, const uint8_t *code, size_t size,
		      uint64_t address, struct operation *ret)
{
	(void)disassembler;
	uint32_t word;
	if (size < sizeof(word) || address % sizeof(word))
		return false;
	memcpy(&word, code, sizeof(word));

	*ret = (struct operation){ .address = address, .size = sizeof(word) };
	if ((word & 0x7c000000) == 0x14000000) { // b, bl
		ret->kind = word >> 31 ? OPERATION_CALL : OPERATION_JUMP;
		ret->target = target(word, 0, 26, address);
	} else if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) {
		bool tests_bit = (word & 0x7e000000) == 0x36000000;
		ret->kind = OPERATION_BRANCH;
		ret->target = target(word, 5, tests_bit ? 14 : 19, address);
	} else if ((word & 0xfe000000) == 0xd6000000) { // br, blr, ret
		static const uint8_t kinds[] = { OPERATION_JUMP, OPERATION_CALL, OPERATION_RETURN,
						 OPERATION_PLAIN };
		ret->kind = kinds[word >> 21 & 3];
	}
	ret->can_be_probed = can_be_probed(word, ret->kind);
	note_operands(word, ret);
	return true;
}

uint64_t arch_direct_target(const uint8_t *code, size_t size, uint64_t address)
{
	struct operation operation;
	return size >= 4 && (code[3] & 0x7c) == 0x14 &&
			       arch_disassemble(NULL, code, size, address, &operation)
		       ? operation.target
		       : 0;
}

bool arch_is_nop(const uint8_t *code, size_t size)
{
	static const uint8_t nop[] = { 0x1f, 0x20, 0x03, 0xd5 };
	return size >= sizeof(nop) && memcmp(code, nop, sizeof(nop)) == 0;
}

bool arch_find_register(const char *name, struct named_register *ret)
{
	*ret = (struct named_register){ NAMED_INTEGER, REGISTER_SP, name[0] == 'w' ? 32 : 64, 0 };
	if (strcmp(name, "sp") == 0 || strcmp(name, "wsp") == 0)
		return true;
	if (strcmp(name, "xzr") == 0 || strcmp(name, "wzr") == 0) {
		ret->kind = NAMED_ZERO;
		return true;
	}
	if (fnmatch("?[0-9]", name, 0) != 0 && fnmatch("?[1-3][0-9]", name, 0) != 0)
		return false;
	ret->number = (uint8_t)strtoul(name + 1, NULL, 10);
	if (strchr("vqdshb", name[0]))
		ret->kind = NAMED_FLOAT;
	return ret->kind == NAMED_FLOAT || (strchr("xw", name[0]) && ret->number <= REGISTER_LR);
}
