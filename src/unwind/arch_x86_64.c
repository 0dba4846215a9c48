#include "unwind/arch.h"

#include <capstone/capstone.h>

#include "base/memory.h"

const uint16_t arch_elf_machine = EM_X86_64;

uint64_t arch_signature_bits(void)
{
	return 0;
}

struct decoder {
	csh handle;
	cs_insn *instruction;
};

struct decoder *arch_decoder_create(void)
{
	struct decoder *decoder = NEW(struct decoder);
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) == CS_ERR_OK) {
		cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
		decoder->instruction = cs_malloc(decoder->handle);
	}
	return decoder;
}

void arch_decoder_destroy(struct decoder *decoder)
{
	if (decoder->instruction)
		cs_free(decoder->instruction, 1);
	cs_close(&decoder->handle);
	free(decoder);
}

// The DWARF number of the 64-bit register that `name` is, or with `or_part`, is part of.
static unsigned register_number(unsigned name, bool or_part)
{
	static const x86_reg names[REGISTER_PC][4] = {
		{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL },
		{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL },
		{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL },
		{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL },
		{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
		{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
		{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
		{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
#define NUMBERED(n) { X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B }
		NUMBERED(8),
		NUMBERED(9),
		NUMBERED(10),
		NUMBERED(11),
		NUMBERED(12),
		NUMBERED(13),
		NUMBERED(14),
		NUMBERED(15),
#undef NUMBERED
	};
	for (unsigned number = 0; number < REGISTER_PC; number++)
		for (unsigned width = 0; width < (or_part ? 4 : 1); width++)
			if (names[number][width] == name)
				return number;
	return REGISTER_PC;
}

static struct symbolic register_value(const struct code_path *path, unsigned name)
{
	unsigned number = register_number(name, false);
	return number < REGISTER_PC ? path->registers[number] : SYMBOLIC_UNKNOWN;
}

static struct symbolic operand_address(const struct code_path *path, const cs_x86_op *operand)
{
	if (operand->mem.index != X86_REG_INVALID || operand->mem.segment != X86_REG_INVALID)
		return SYMBOLIC_UNKNOWN;
	return symbolic_plus(register_value(path, operand->mem.base), (uint64_t)operand->mem.disp);
}

static struct symbolic operand_value(const struct code_path *path, const cs_x86_op *operand)
{
	if (operand->type == X86_OP_IMM)
		return symbolic_constant((uint64_t)operand->imm);
	if (operand->type == X86_OP_REG)
		return register_value(path, operand->reg);
	return code_path_load(path, operand_address(path, operand));
}

static void assign(struct code_path *path, const cs_x86_op *operand, struct symbolic value)
{
	if (operand->size != sizeof(uint64_t))
		value = SYMBOLIC_UNKNOWN;
	if (operand->type == X86_OP_MEM && operand->size == sizeof(uint64_t))
		code_path_store(path, operand_address(path, operand), value);
	else if (operand->type == X86_OP_REG && register_number(operand->reg, true) < REGISTER_PC)
		path->registers[register_number(operand->reg, true)] = value;
}

static struct symbolic pop(struct code_path *path)
{
	struct symbolic value = code_path_load(path, path->registers[REGISTER_SP]);
	path->registers[REGISTER_SP] = symbolic_plus(path->registers[REGISTER_SP], 8);
	return value;
}

bool arch_leave_frame(struct code_path *path)
{
	path->registers[REGISTER_SP] = path->registers[REGISTER_FP];
	path->registers[REGISTER_FP] = pop(path);
	return true;
}

static void forget_written(const struct decoder *decoder, struct code_path *path)
{
	cs_regs read, written;
	uint8_t read_count, written_count = 0;
	cs_regs_access(decoder->handle, decoder->instruction, read, &read_count, written,
		       &written_count);
	for (unsigned i = 0; i < written_count; i++)
		if (register_number(written[i], true) < REGISTER_PC)
			path->registers[register_number(written[i], true)] = SYMBOLIC_UNKNOWN;
}

static void execute(const struct decoder *decoder, struct code_path *path)
{
	const cs_x86_op *target = &decoder->instruction->detail->x86.operands[0],
			*source = target + 1;
	struct symbolic *sp = &path->registers[REGISTER_SP], value;

	switch (decoder->instruction->id) {
	case X86_INS_PUSH:
		value = operand_value(path, target);
		*sp = symbolic_plus(*sp, -8ULL);
		code_path_store(path, *sp, value);
		break;
	case X86_INS_POP:
		assign(path, target, pop(path));
		break;
	case X86_INS_LEAVE:
		arch_leave_frame(path);
		break;
	case X86_INS_MOV:
		assign(path, target, operand_value(path, source));
		break;
	case X86_INS_LEA:
		assign(path, target, operand_address(path, source));
		break;
	case X86_INS_ADD:
	case X86_INS_SUB:
		value = operand_value(path, source);
		if (decoder->instruction->id == X86_INS_SUB)
			value = symbolic_multiply(value, symbolic_constant(-1ULL));
		assign(path, target, symbolic_add(operand_value(path, target), value));
		break;
	case X86_INS_CALL:
		code_path_call(path);
		break;
	default:
		forget_written(decoder, path);
	}
}

static struct instruction describe_jump(const cs_insn *jump)
{
	const cs_x86_op *target = &jump->detail->x86.operands[0];
	if (target->type == X86_OP_IMM)
		return (struct instruction){ .flow = jump->id == X86_INS_JMP ? FLOW_JUMP
									     : FLOW_BRANCH,
					     .target = (uint64_t)target->imm };
	// Lazy binding pushes up to two words before it jumps through the GOT.
	bool through_got = target->type == X86_OP_MEM && target->mem.base == X86_REG_RIP;
	return (struct instruction){ .flow = FLOW_INDIRECT_JUMP,
				     .extra_words = through_got ? 2 : 0 };
}

struct instruction arch_execute(struct decoder *decoder, const uint8_t *code, size_t size,
				struct code_path *path)
{
	cs_insn *instruction = decoder->instruction;
	if (!instruction ||
	    !cs_disasm_iter(decoder->handle, &code, &size, &path->offset, instruction) ||
	    instruction->id == X86_INS_HLT || instruction->id == X86_INS_UD2 ||
	    instruction->id == X86_INS_INT3)
		return (struct instruction){ .flow = FLOW_STOP };
	if (instruction->id == X86_INS_RET)
		return (struct instruction){ .flow = FLOW_RETURN };
	if (cs_insn_group(decoder->handle, instruction, CS_GRP_JUMP))
		return describe_jump(instruction);
	execute(decoder, path);
	return (struct instruction){ .flow = FLOW_NEXT };
}

struct symbolic arch_return(struct code_path *path)
{
	return pop(path);
}

#define TRAMPOLINE_SIZE 9

static bool is_signal_trampoline(const struct object *object, uint64_t offset)
{
	// mov $SYS_rt_sigreturn, %rax; syscall
	static const uint8_t trampoline[TRAMPOLINE_SIZE] = { 0x48, 0xc7, 0xc0, 0x0f, 0,
							     0,	   0,	 0x0f, 0x05 };
	uint8_t code[TRAMPOLINE_SIZE];
	return object_read(object, offset, code, sizeof(code)) == sizeof(code) &&
	       memcmp(code, trampoline, sizeof(code)) == 0;
}

// glibc has no CFI from the clone system call up to the branch that separates parent and child.
static bool is_at_clone(const struct object *object, uint64_t offset)
{
	// mov $SYS_clone, %eax; syscall; test %rax, %rax; and the same for clone3
	static const uint8_t clone[] = { 0xb8, 0x38, 0, 0, 0, 0x0f, 0x05, 0x48, 0x85, 0xc0 };
	static const uint8_t clone3[] = { 0xb8, 0xb3, 0x01, 0, 0, 0x0f, 0x05, 0x48, 0x85, 0xc0 };
	// musl's: mov %rcx, (%rsi); syscall; test %eax, %eax
	static const uint8_t musl[] = { 0x48, 0x89, 0x0e, 0x0f, 0x05, 0x85, 0xc0 };
	enum {
		BEFORE = sizeof(clone) + 4,
		AFTER = 5
	};

	uint8_t code[BEFORE + AFTER];
	size_t size = object_read(object, offset - BEFORE, code, sizeof(code));
	return memmem(code, size, clone, sizeof(clone)) ||
	       memmem(code, size, clone3, sizeof(clone3)) || memmem(code, size, musl, sizeof(musl));
}

bool arch_known_rule(const struct object *object, uint64_t file_offset, struct unwind_rule *ret)
{
	// During the system call the pc is past the trampoline's end, and so outside its CFI.
	if (is_signal_trampoline(object, file_offset) ||
	    is_signal_trampoline(object, file_offset - TRAMPOLINE_SIZE)) {
		*ret = (struct unwind_rule){ .kind = RULE_SIGNAL };
		return true;
	}
	*ret = code_path_rule(code_path_at(file_offset));
	ret->kind = RULE_CLONE;
	return is_at_clone(object, file_offset);
}

// The size of `call *OPERAND`, from the bytes after its opcode, or 0 for another instruction.
static size_t indirect_call_size(uint8_t modrm, uint8_t sib)
{
	unsigned mode = modrm >> 6, operand = modrm & 7;
	if ((modrm >> 3 & 7) != 2)
		return 0;
	if (mode == 3)
		return 2;
	bool has_sib = operand == 4;
	bool has_no_base = mode == 0 && (has_sib ? sib & 7 : operand) == 5;
	return 2 + has_sib + (mode == 2 || has_no_base ? 4 : mode);
}

bool arch_is_return_site(const struct object *object, uint64_t file_offset)
{
	enum {
		LONGEST_CALL = 7,
		DIRECT_CALL_SIZE = 5
	};
	uint8_t code[LONGEST_CALL + 1] = { 0 };
	if (object_read(object, file_offset - LONGEST_CALL, code, LONGEST_CALL) != LONGEST_CALL)
		return false;

	const uint8_t *end = code + LONGEST_CALL;
	int32_t distance;
	uint64_t target;
	memcpy(&distance, end - sizeof(distance), sizeof(distance));
	if (end[-DIRECT_CALL_SIZE] == 0xe8 &&
	    object_address(object, file_offset + (uint64_t)(int64_t)distance, &target))
		return true;
	for (const uint8_t *call = code; call <= end - 2; call++)
		if (call[0] == 0xff && indirect_call_size(call[1], call[2]) == (size_t)(end - call))
			return true;
	return is_signal_trampoline(object, file_offset);
}

bool arch_is_thread_start(const struct object *object, uint64_t file_offset)
{
	// xor %ebp, %ebp; pop %rdi; call *%r9
	static const uint8_t start[] = { 0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1 };
	uint8_t code[sizeof(start)];
	return object_read(object, file_offset - sizeof(code), code, sizeof(code)) ==
		       sizeof(code) &&
	       memcmp(code, start, sizeof(code)) == 0;
}

bool arch_is_fiber_end(const struct object *object, uint64_t file_offset)
{
	static const uint8_t endbr[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	// mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi
	static const uint8_t glibc[] = {
		0x48, 0x89, 0xdc, 0x48, 0x8b, 0x3c, 0x24, 0x48, 0x85, 0xff
	};
	// xor %rdi, %rdi; call _exit; and then hlt
	static const uint8_t boost[] = { 0x48, 0x31, 0xff, 0xe8 };
	enum {
		HLT = 0xf4
	};

	uint8_t bytes[sizeof(endbr) + sizeof(glibc)] = { 0 };
	object_read(object, file_offset, bytes, sizeof(bytes));
	const uint8_t *code =
		bytes + (memcmp(bytes, endbr, sizeof(endbr)) == 0 ? sizeof(endbr) : 0);
	return memcmp(code, glibc, sizeof(glibc)) == 0 ||
	       (memcmp(code, boost, sizeof(boost)) == 0 &&
		code[sizeof(boost) + sizeof(int32_t)] == HLT);
}
