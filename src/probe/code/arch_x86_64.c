// The System V convention for x86-64, and its instructions through Capstone.
#include "probe/code/arch.h"

#include <capstone.h>
#include <fnmatch.h>
#include <string.h>

#include "base/memory.h"
#include "probe/types/convention.h"

#define FLOAT_REGISTERS 8

const struct arch_conventions arch_conventions = {
	.syscall_registers = { REGISTER_DI, REGISTER_SI, REGISTER_DX, REGISTER_R10, REGISTER_R8,
			       REGISTER_R9 },
	.syscall_column = 0,
	.go_registers = { REGISTER_AX, REGISTER_BX, REGISTER_CX, REGISTER_DI, REGISTER_SI,
			  REGISTER_R8, REGISTER_R9, REGISTER_R10, REGISTER_R11 },
	.go_integers = 9,
	.go_floats = 15,
};

static const uint8_t argument_registers[] = { ARGUMENT_REGISTERS };

// The classes of a small value's two words.
struct classes {
	bool is_in_memory, is_x87;
	bool is_integer[2], is_float[2];
};

static struct classes classify(const struct type *type, struct scalar_array scalars)
{
	bool is_lone_vector = scalars.count == 1 && scalars.items->type->is_vector;
	struct classes classes = { .is_in_memory = type->size > 2 * WORD && !is_lone_vector };
	array_each(scalar, scalars) {
		const struct type *part = scalar->type;
		uint64_t first = scalar->bit_offset / 64,
			 last = (scalar->bit_offset + (scalar->bit_size ?: 8 * part->size) - 1) /
				64;
		classes.is_x87 |= part->is_long_double;
		classes.is_in_memory |=
			!scalar->bit_size && part->size && scalar->bit_offset % (8 * part->size);
		if (part->kind == TYPE_FLOAT || part->is_vector)
			classes.is_float[first % 2] = true;
		else
			classes.is_integer[first % 2] = classes.is_integer[last % 2] = true;
	}
	return classes;
}

// Returns false, and takes nothing, unless there are registers for all of it.
static bool place_in_registers(struct allocation *used, const uint8_t *registers, size_t count,
			       const struct type *type, struct classes classes, struct place *ret)
{
	struct allocation after = *used;
	*ret = (struct place){ .gap = "is empty" };
	for (unsigned word = 0; word < 2; word++) {
		if (classes.is_integer[word] && after.integers == count)
			return false;
		if (classes.is_integer[word]) {
			convention_add_register(ret, registers[after.integers++], word * WORD,
						type->size);
		} else if (classes.is_float[word]) {
			ret->gap = GAP_FLOAT;
			if (after.floats++ == FLOAT_REGISTERS)
				return false;
		}
	}
	*used = after;
	return true;
}

struct place arch_place_result(struct allocation *used, struct type *type,
			       struct scalar_array scalars)
{
	struct classes classes = classify(type, scalars);
	struct place place = { .gap = GAP_FLOAT };
	// A long double comes back on the x87 stack, and so do both parts of a complex one.
	if (classes.is_x87 && (scalars.count == 1 || type->kind == TYPE_ARRAY))
		return place;
	if (classes.is_in_memory || classes.is_x87 || type->is_passed_by_reference) {
		// The caller passes its address first, and gets that back.
		used->integers++;
		place.is_reference = true;
		convention_add_register(&place, REGISTER_AX, 0, WORD);
		return place;
	}
	place_in_registers(&(struct allocation){ 0 }, (uint8_t[]){ REGISTER_AX, REGISTER_DX }, 2,
			   type, classes, &place);
	return place;
}

struct place arch_place_argument(struct allocation *used, struct type *type,
				 struct scalar_array scalars)
{
	bool is_reference = type->is_passed_by_reference;
	const struct type *passed = is_reference ? &(struct type){ .size = WORD } : type;
	struct classes classes =
		is_reference ? (struct classes){ .is_integer[0] = true } : classify(type, scalars);
	struct place place;
	if (classes.is_in_memory || classes.is_x87 ||
	    !place_in_registers(used, argument_registers, COUNT_OF(argument_registers), passed,
				classes, &place)) {
		uint64_t alignment = is_reference ? WORD : type_alignment(type);
		place = convention_stack_slot(&used->stack, passed->size,
					      alignment > WORD ? alignment : WORD);
	}
	place.is_reference = is_reference;
	return place;
}

struct disassembler {
	csh handle;
	cs_insn *instruction;
};

struct disassembler *arch_disassembler_create(void)
{
	struct disassembler *disassembler = NEW(struct disassembler);
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &disassembler->handle) != CS_ERR_OK)
		abort();
	cs_option(disassembler->handle, CS_OPT_DETAIL, CS_OPT_ON);
	disassembler->instruction = cs_malloc(disassembler->handle);
	return disassembler;
}

void arch_disassembler_destroy(struct disassembler *disassembler)
{
	if (!disassembler)
		return;
	cs_free(disassembler->instruction, 1);
	cs_close(&disassembler->handle);
	free(disassembler);
}

// The length of a ModRM byte and what it calls for.
static size_t operand_length(const uint8_t *code)
{
	unsigned mode = code[0] >> 6, base = code[0] & 7;
	bool has_index = mode != 3 && base == 4;
	bool is_absolute = mode == 0 && (has_index ? code[1] & 7 : base) == 5;
	return 1 + has_index + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

// The length of a VEX or EVEX instruction, or of one of the hints after 0F 1E; or 0. Capstone 4
// knows only some of these. None changes the flow of control. `code` is padded to 15 bytes.
static size_t newer_length(const uint8_t *code)
{
	if (code[0] == 0xf3 && (code[1] & 0xf0) == 0x40 && code[2] == 0x0f &&
	    (code[3] == 0x1e || code[3] == 0xae))
		return 4 + operand_length(code + 4);
	size_t prefix = code[0] == 0xc5 ? 2 : code[0] == 0xc4 ? 3 : code[0] == 0x62 ? 4 : 0;
	if (!prefix)
		return 0;
	unsigned map = prefix == 2 ? 1 : code[1] & 7, opcode = code[prefix];
	if (map == 1 && opcode == 0x77) // vzeroupper
		return prefix + 1;
	static const uint8_t with_immediate[] = { 0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6 };
	bool has_immediate = map == 3 || (map == 1 && memchr(with_immediate, (int)opcode,
							     sizeof(with_immediate)));
	return prefix + 1 + operand_length(code + prefix + 1) + has_immediate;
}

// See arch/x86/kernel/uprobes.c in Linux. It refuses most of these, and some versions mistake VEX
// instructions for jumps.
static bool can_be_probed(const cs_insn *instruction)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	static const uint8_t harmless[] = { 0x66, 0x67, 0xf2, 0xf3, 0x64, 0x65 },
			     refused[] = { 0x26, 0x2e, 0x36, 0x3e, 0xf0 };
	size_t prefixes = 0;
	while (prefixes < instruction->size &&
	       memchr(harmless, instruction->bytes[prefixes], sizeof(harmless)))
		prefixes++;
	bool has_bad_prefix = prefixes < instruction->size &&
			      memchr(refused, instruction->bytes[prefixes], sizeof(refused));
	return !has_bad_prefix && x86->prefix[0] != X86_PREFIX_LOCK &&
	       instruction->id != X86_INS_INT3 && instruction->id != X86_INS_INT &&
	       instruction->id != X86_INS_HLT && instruction->id != X86_INS_UD2 &&
	       instruction->id != X86_INS_SYSCALL;
}

static bool has_result_register(const uint16_t *registers, uint8_t count)
{
	for (uint8_t i = 0; i < count; i++)
		if (registers[i] == X86_REG_RAX || registers[i] == X86_REG_EAX ||
		    registers[i] == X86_REG_AX || registers[i] == X86_REG_AL ||
		    registers[i] == X86_REG_AH)
			return true;
	return false;
}

static void note_operands(struct disassembler *disassembler, struct operation *operation)
{
	const cs_insn *instruction = disassembler->instruction;
	const cs_x86_op *operands = instruction->detail->x86.operands;
	cs_regs read, written;
	uint8_t read_count = 0, written_count = 0;
	cs_regs_access(disassembler->handle, instruction, read, &read_count, written,
		       &written_count);
	bool is_on_itself = operands[0].type == X86_OP_REG && operands[1].type == X86_OP_REG &&
			    operands[0].reg == operands[1].reg;
	bool only_clears =
		is_on_itself && (instruction->id == X86_INS_XOR || instruction->id == X86_INS_SUB ||
				 instruction->id == X86_INS_SBB);
	operation->reads_result = has_result_register(read, read_count) && !only_clears &&
				  instruction->id != X86_INS_NOP;
	operation->spoils_result = has_result_register(written, written_count);
	for (uint8_t i = 0; i < instruction->detail->x86.op_count; i++)
		if (operands[i].type == X86_OP_MEM && operands[i].mem.base == X86_REG_RIP)
			operation->data = instruction->address + instruction->size +
					  (uint64_t)operands[i].mem.disp;
}

bool arch_disassemble(struct disassembler *disassembler, const uint8_t *code, size_t size,
		      uint64_t address, struct operation *ret)
{
	uint8_t padded[16] = { 0 };
	memcpy(padded, code, size < sizeof(padded) ? size : sizeof(padded));
	*ret = (struct operation){ .address = address,
				   .size = (uint8_t)newer_length(padded),
				   .spoils_result = true };
	if (ret->size)
		return ret->size <= size;

	cs_insn *instruction = disassembler->instruction;
	if (!cs_disasm_iter(disassembler->handle, &code, &size, &address, instruction))
		return false;
	const cs_x86_op *operand = instruction->detail->x86.operands;
	ret->size = (uint8_t)instruction->size;
	ret->can_be_probed = can_be_probed(instruction);
	if (instruction->id == X86_INS_RET)
		ret->kind = OPERATION_RETURN;
	else if (instruction->id == X86_INS_CALL)
		ret->kind = OPERATION_CALL;
	else if (instruction->id == X86_INS_JMP)
		ret->kind = OPERATION_JUMP;
	else if (cs_insn_group(disassembler->handle, instruction, CS_GRP_JUMP))
		ret->kind = OPERATION_BRANCH;
	if (ret->kind != OPERATION_PLAIN && ret->kind != OPERATION_RETURN &&
	    operand->type == X86_OP_IMM)
		ret->target = (uint64_t)operand->imm;
	note_operands(disassembler, ret);
	return true;
}

uint64_t arch_direct_target(const uint8_t *code, size_t size, uint64_t address)
{
	enum {
		CALL = 0xe8,
		JUMP = 0xe9,
		SHORT_JUMP = 0xeb
	};
	int32_t distance;
	if (size >= 2 && code[0] == SHORT_JUMP)
		return address + 2 + (uint64_t)(int64_t)(int8_t)code[1];
	if (size < 1 + sizeof(distance) || (code[0] != CALL && code[0] != JUMP))
		return 0;
	memcpy(&distance, code + 1, sizeof(distance));
	return address + 1 + sizeof(distance) + (uint64_t)(int64_t)distance;
}

bool arch_is_nop(const uint8_t *code, size_t size)
{
	static const uint8_t long_nop[] = { 0x0f, 0x1f, 0x44, 0x00, 0x00 };
	return (size && code[0] == 0x90) ||
	       (size >= sizeof(long_nop) && memcmp(code, long_nop, sizeof(long_nop)) == 0);
}

bool arch_find_register(const char *name, struct named_register *ret)
{
	// By DWARF's numbers: all 64 bits, the low 32, 16 and 8, and the second byte.
	static const char *const names[REGISTER_COUNT][5] = {
		{ "rax", "eax", "ax", "al", "ah" },
		{ "rdx", "edx", "dx", "dl", "dh" },
		{ "rcx", "ecx", "cx", "cl", "ch" },
		{ "rbx", "ebx", "bx", "bl", "bh" },
		{ "rsi", "esi", "si", "sil" },
		{ "rdi", "edi", "di", "dil" },
		{ "rbp", "ebp", "bp", "bpl" },
		{ "rsp", "esp", "sp", "spl" },
		{ "r8", "r8d", "r8w", "r8b" },
		{ "r9", "r9d", "r9w", "r9b" },
		{ "r10", "r10d", "r10w", "r10b" },
		{ "r11", "r11d", "r11w", "r11b" },
		{ "r12", "r12d", "r12w", "r12b" },
		{ "r13", "r13d", "r13w", "r13b" },
		{ "r14", "r14d", "r14w", "r14b" },
		{ "r15", "r15d", "r15w", "r15b" },
		{ "rip" },
	};
	static const uint8_t bits[] = { 64, 32, 16, 8, 8 };
	for (size_t number = 0; number < COUNT_OF(names); number++) {
		for (size_t part = 0; part < COUNT_OF(bits) && names[number][part]; part++) {
			*ret = (struct named_register){ NAMED_INTEGER, (uint8_t)number, bits[part],
							part == 4 ? 8 : 0 };
			if (strcmp(name, names[number][part]) == 0)
				return true;
		}
	}
	bool is_thread_pointer = strcmp(name, "fs") == 0;
	*ret = (struct named_register){ .kind = is_thread_pointer ? NAMED_THREAD_POINTER
								  : NAMED_FLOAT };
	return is_thread_pointer || strcmp(name, "st") == 0 ||
	       fnmatch("[xyz]mm[0-9]*", name, 0) == 0;
}
