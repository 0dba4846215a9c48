// Recovers the rule for x86-64 code without CFI, by following the code to a return with symbolic
// registers: whatever it pops on the way is where its caller's registers are.
#include "unwind/arch.h"

#include <capstone/capstone.h>

#include "base/memory.h"
#include "unwind/symbolic.h"

const uint16_t arch_elf_machine = EM_X86_64;

#define INSTRUCTION_LIMIT 4096
#define PATH_LIMIT 64
#define STORE_LIMIT 16
#define MAX_INSTRUCTION_SIZE 15

struct store {
	struct symbolic address, value;
};

struct path {
	uint64_t offset;
	struct symbolic registers[REGISTER_PC];
	struct store stores[STORE_LIMIT];
	unsigned store_count;
};

struct search {
	const struct object *object;
	csh disassembler;
	cs_insn *instruction;
	uint64_t window_offset;
	size_t window_size;
	uint8_t window[4096];
	struct path *pending; // array
	struct {
		uint64_t key;
	} * visited; // map
	// Arrays: what returns say, and what jumps that may be tail calls say.
	struct unwind_rule *returns, *jumps;
};

static size_t read_code(const struct object *object, uint64_t offset, uint8_t *bytes, size_t size)
{
	ssize_t done = pread(object->fd, bytes, size, (off_t)offset);
	return done < 0 ? 0 : (size_t)done;
}

static bool decode(struct search *search, uint64_t offset)
{
	uint64_t address;
	if (!object_address(search->object, offset, &address))
		return false;
	if (offset < search->window_offset ||
	    offset + MAX_INSTRUCTION_SIZE > search->window_offset + search->window_size) {
		search->window_offset = offset;
		search->window_size =
			read_code(search->object, offset, search->window, sizeof(search->window));
	}
	const uint8_t *code = search->window + (offset - search->window_offset);
	size_t size = search->window_size - (offset - search->window_offset);
	return cs_disasm_iter(search->disassembler, &code, &size, &offset, search->instruction);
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

static struct symbolic register_value(const struct path *path, unsigned name)
{
	unsigned number = register_number(name, false);
	return number < REGISTER_PC ? path->registers[number] : SYMBOLIC_UNKNOWN;
}

static struct symbolic load(const struct path *path, struct symbolic address)
{
	for (unsigned i = path->store_count; i-- > 0;)
		if (symbolic_equal(path->stores[i].address, address))
			return path->stores[i].value;
	// Nothing has been saved below the stack pointer yet.
	if (address.base == REGISTER_SP && !address.loaded && (int64_t)address.offset < 0)
		return SYMBOLIC_UNKNOWN;
	return symbolic_load(address);
}

static void store(struct path *path, struct symbolic address, struct symbolic value)
{
	bool is_on_stack = address.base == REGISTER_SP || address.base == REGISTER_FP;
	if (address.known && is_on_stack && path->store_count < STORE_LIMIT)
		path->stores[path->store_count++] = (struct store){ address, value };
}

static struct symbolic operand_address(const struct path *path, const cs_x86_op *operand)
{
	if (operand->mem.index != X86_REG_INVALID || operand->mem.segment != X86_REG_INVALID)
		return SYMBOLIC_UNKNOWN;
	return symbolic_plus(register_value(path, operand->mem.base), (uint64_t)operand->mem.disp);
}

static struct symbolic operand_value(const struct path *path, const cs_x86_op *operand)
{
	if (operand->type == X86_OP_IMM)
		return symbolic_constant((uint64_t)operand->imm);
	if (operand->type == X86_OP_REG)
		return register_value(path, operand->reg);
	return load(path, operand_address(path, operand));
}

static void assign(struct path *path, const cs_x86_op *operand, struct symbolic value)
{
	if (operand->size != sizeof(uint64_t))
		value = SYMBOLIC_UNKNOWN;
	if (operand->type == X86_OP_MEM && operand->size == sizeof(uint64_t))
		store(path, operand_address(path, operand), value);
	else if (operand->type == X86_OP_REG && register_number(operand->reg, true) < REGISTER_PC)
		path->registers[register_number(operand->reg, true)] = value;
}

static struct symbolic pop(struct path *path)
{
	struct symbolic value = load(path, path->registers[REGISTER_SP]);
	path->registers[REGISTER_SP] = symbolic_plus(path->registers[REGISTER_SP], 8);
	return value;
}

static void forget_written(const struct search *search, struct path *path)
{
	cs_regs read, written;
	uint8_t read_count, written_count = 0;
	cs_regs_access(search->disassembler, search->instruction, read, &read_count, written,
		       &written_count);
	for (unsigned i = 0; i < written_count; i++)
		if (register_number(written[i], true) < REGISTER_PC)
			path->registers[register_number(written[i], true)] = SYMBOLIC_UNKNOWN;
}

static void forget_caller_saved(struct path *path)
{
	struct path before = *path;
	for (unsigned number = 0; number < REGISTER_PC; number++)
		path->registers[number] = SYMBOLIC_UNKNOWN;
	for (unsigned slot = SLOT_SP; slot < SLOT_COUNT; slot++)
		path->registers[slot_register(slot)] = before.registers[slot_register(slot)];
}

static void execute(const struct search *search, struct path *path)
{
	const cs_x86_op *target = &search->instruction->detail->x86.operands[0],
			*source = target + 1;
	struct symbolic *sp = &path->registers[REGISTER_SP], value;

	switch (search->instruction->id) {
	case X86_INS_PUSH:
		value = operand_value(path, target);
		*sp = symbolic_plus(*sp, -8ULL);
		store(path, *sp, value);
		break;
	case X86_INS_POP:
		assign(path, target, pop(path));
		break;
	case X86_INS_LEAVE:
		*sp = path->registers[REGISTER_FP];
		path->registers[REGISTER_FP] = pop(path);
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
		if (search->instruction->id == X86_INS_SUB)
			value = symbolic_multiply(value, symbolic_constant(-1ULL));
		assign(path, target, symbolic_add(operand_value(path, target), value));
		break;
	case X86_INS_CALL:
		forget_caller_saved(path);
		break;
	default:
		forget_written(search, path);
	}
}

// Adds the rule that holds if the path returns now, after dropping `skipped` words.
static void add_return(struct unwind_rule **rules, struct path path, uint64_t skipped)
{
	struct symbolic *sp = &path.registers[REGISTER_SP], slots[SLOT_COUNT];
	*sp = symbolic_plus(*sp, 8 * skipped);
	struct symbolic return_address = pop(&path);
	for (unsigned slot = SLOT_SP; slot < SLOT_COUNT; slot++)
		slots[slot] = path.registers[slot_register(slot)];
	slots[SLOT_RETURN_ADDRESS] =
		sp->loaded ? symbolic_load(symbolic_cfa(-8ULL)) : return_address;
	slots[SLOT_SP] = symbolic_cfa(0);

	struct unwind_rule rule = rule_from_symbolic(sp, slots);
	array_each(known, *rules)
		if (memcmp(known, &rule, sizeof(rule)) == 0)
			return;
	if (rule.kind == RULE_STEP && arrlen(*rules) < GUESS_LIMIT / 2 - 1)
		arrput(*rules, rule);
}

// Moves `path` past a jump, and returns whether it goes on.
static bool take_jump(struct search *search, struct path *path)
{
	const cs_x86_op *target = &search->instruction->detail->x86.operands[0];
	if (target->type != X86_OP_IMM) {
		// Lazy binding pushes up to two words before it jumps through the GOT.
		bool through_got = target->type == X86_OP_MEM && target->mem.base == X86_REG_RIP;
		for (uint64_t skipped = 0; skipped <= (through_got ? 2 : 0); skipped++)
			add_return(&search->jumps, *path, skipped);
		return false;
	}
	if (search->instruction->id == X86_INS_JMP) {
		path->offset = (uint64_t)target->imm;
	} else if (arrlen(search->pending) < PATH_LIMIT) {
		arrput(search->pending, *path);
		arrlast(search->pending).offset = (uint64_t)target->imm;
	}
	return true;
}

static void follow(struct search *search, struct path path)
{
	while (hmlen(search->visited) < INSTRUCTION_LIMIT &&
	       hmgeti(search->visited, path.offset) < 0 && decode(search, path.offset)) {
		hmputs(search->visited, (__typeof__(*search->visited)){ path.offset });
		const cs_insn *instruction = search->instruction;
		path.offset += instruction->size;

		if (instruction->id == X86_INS_RET) {
			add_return(&search->returns, path, 0);
			return;
		}
		if (instruction->id == X86_INS_HLT || instruction->id == X86_INS_UD2 ||
		    instruction->id == X86_INS_INT3)
			return;
		if (!cs_insn_group(search->disassembler, instruction, CS_GRP_JUMP))
			execute(search, &path);
		else if (!take_jump(search, &path))
			return;
	}
}

static struct path path_at(uint64_t offset)
{
	struct path path = { .offset = offset };
	for (unsigned number = 0; number < REGISTER_PC; number++)
		path.registers[number] = symbolic_register(number, 0);
	return path;
}

static void explore(struct search *search, uint64_t offset)
{
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &search->disassembler) != CS_ERR_OK)
		return;
	cs_option(search->disassembler, CS_OPT_DETAIL, CS_OPT_ON);
	search->instruction = cs_malloc(search->disassembler);

	arrput(search->pending, path_at(offset));
	while (arrlen(search->pending) && search->instruction)
		follow(search, arrpop(search->pending));

	if (search->instruction)
		cs_free(search->instruction, 1);
	cs_close(&search->disassembler);
	arrfree(search->pending);
	hmfree(search->visited);
}

#define TRAMPOLINE_SIZE 9

static bool is_signal_trampoline(const struct object *object, uint64_t offset)
{
	// mov $SYS_rt_sigreturn, %rax; syscall
	static const uint8_t trampoline[TRAMPOLINE_SIZE] = { 0x48, 0xc7, 0xc0, 0x0f, 0,
							     0,	   0,	 0x0f, 0x05 };
	uint8_t code[TRAMPOLINE_SIZE];
	return read_code(object, offset, code, sizeof(code)) == sizeof(code) &&
	       memcmp(code, trampoline, sizeof(code)) == 0;
}

// glibc describes nothing from the system call to where the parent and the child part ways.
static bool is_at_clone(const struct object *object, uint64_t offset)
{
	// mov $SYS_clone, %eax; syscall; test %rax, %rax; and the same for clone3
	static const uint8_t clone[] = { 0xb8, 0x38, 0, 0, 0, 0x0f, 0x05, 0x48, 0x85, 0xc0 };
	static const uint8_t clone3[] = { 0xb8, 0xb3, 0x01, 0, 0, 0x0f, 0x05, 0x48, 0x85, 0xc0 };
	enum {
		BEFORE = sizeof(clone) + 4,
		AFTER = 5
	};

	uint8_t code[BEFORE + AFTER];
	size_t size = read_code(object, offset - BEFORE, code, sizeof(code));
	return memmem(code, size, clone, sizeof(clone)) ||
	       memmem(code, size, clone3, sizeof(clone3));
}

size_t arch_guess_rules(const struct object *object, uint64_t file_offset,
			struct guess guesses[GUESS_LIMIT])
{
	struct search search = { .object = object };
	struct path path = path_at(file_offset);
	size_t count = 0;

	// During the system call the pc is past the trampoline's end, and so outside its CFI.
	if (is_signal_trampoline(object, file_offset) ||
	    is_signal_trampoline(object, file_offset - TRAMPOLINE_SIZE)) {
		guesses[0] = (struct guess){ .rule.kind = RULE_SIGNAL, .is_certain = true };
		return 1;
	}
	if (is_at_clone(object, file_offset)) {
		add_return(&search.returns, path, 0);
		guesses[0] = (struct guess){ .rule = search.returns[0], .is_certain = true };
		guesses[0].rule.kind = RULE_CLONE;
		arrfree(search.returns);
		return 1;
	}

	explore(&search, file_offset);
	// Last of all, suppose that the function keeps a frame pointer.
	OWNED_ARRAY struct unwind_rule *by_frame_pointer = NULL;
	path.registers[REGISTER_SP] = path.registers[REGISTER_FP];
	for (unsigned slot = SLOT_SP + 1; slot < SLOT_COUNT; slot++)
		path.registers[slot_register(slot)] = SYMBOLIC_UNKNOWN;
	path.registers[REGISTER_FP] = pop(&path);
	add_return(&by_frame_pointer, path, 0);

	array_each(rule, search.returns)
		guesses[count++] = (struct guess){ .rule = *rule };
	array_each(rule, search.jumps)
		guesses[count++] = (struct guess){ .rule = *rule };
	guesses[count++] = (struct guess){ .rule = by_frame_pointer[0] };
	arrfree(search.returns);
	arrfree(search.jumps);
	return count;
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
	if (read_code(object, file_offset - LONGEST_CALL, code, LONGEST_CALL) != LONGEST_CALL)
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
