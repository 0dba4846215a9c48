// Few arm64 instructions can move the stack pointer or restore a register, and each is one mask, so
// this needs no disassembler. The encodings are in the Arm Architecture Reference Manual, part C4.
#include "unwind/arch.h"

#include <sys/auxv.h>

#include "base/cursor.h"

const uint16_t arch_elf_machine = EM_AARCH64;

#define INSTRUCTION_SIZE 4ULL
#define ZERO_OR_SP 31

// The initial stack, which AT_RANDOM points into, is at the top of the address space. So any higher
// bit is free for a signature.
uint64_t arch_signature_bits(void)
{
	return ~(UINT64_MAX >> __builtin_clzll(getauxval(AT_RANDOM)));
}

struct decoder *arch_decoder_create(void)
{
	return NULL;
}

void arch_decoder_destroy(struct decoder *decoder)
{
	(void)decoder;
}

static unsigned bits(uint32_t word, unsigned lowest, unsigned count)
{
	return word >> lowest & ((1U << count) - 1);
}

static uint64_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
	return sign_extend(bits(word, lowest, count), count);
}

// Register 31 is the zero register, except where an instruction takes it for the stack pointer.
static struct symbolic get(const struct code_path *path, unsigned number)
{
	return number == ZERO_OR_SP ? symbolic_constant(0) : path->registers[number];
}

static void set(struct code_path *path, unsigned number, struct symbolic value)
{
	if (number != ZERO_OR_SP)
		path->registers[number] = value;
}

// Loads or stores one register or a pair. Only whole general registers keep their meaning.
static void transfer(struct code_path *path, uint32_t word, struct symbolic address, bool is_pair,
		     bool is_whole)
{
	bool is_vector = bits(word, 26, 1), is_load = bits(word, 22, is_pair ? 1 : 2);
	for (unsigned i = 0; !is_vector && i <= is_pair; i++, address = symbolic_plus(address, 8)) {
		unsigned number = bits(word, 10 * i, 5);
		if (is_load)
			set(path, number,
			    is_whole ? code_path_load(path, address) : SYMBOLIC_UNKNOWN);
		else if (is_whole)
			code_path_store(path, address, get(path, number));
	}
}

static void access_memory(struct code_path *path, uint32_t word)
{
	enum {
		POST_INDEX = 1,
		PRE_INDEX = 3
	};
	struct symbolic *base = &path->registers[bits(word, 5, 5)];
	unsigned size = bits(word, 30, 2), mode = 0;
	bool is_pair = (word & 0x3a000000) == 0x28000000, is_whole = size == 3;
	uint64_t offset;

	if (is_pair) {
		unsigned scale = bits(word, 26, 1) ? 2 + size : 2 + size / 2;
		offset = signed_bits(word, 15, 7) << scale;
		mode = bits(word, 23, 2);
		is_whole = size == 2;
	} else if ((word & 0x3b000000) == 0x39000000) { // scaled, unsigned offset
		offset = (uint64_t)bits(word, 10, 12) << size;
	} else if ((word & 0x3b200000) == 0x38000000) { // unscaled or indexed
		offset = signed_bits(word, 12, 9);
		mode = bits(word, 10, 2);
	} else {
		transfer(path, word, SYMBOLIC_UNKNOWN, false, false);
		if ((word & 0xbe800000) ==
		    0x0c800000) // vector structures, after which the base moves
			*base = SYMBOLIC_UNKNOWN;
		return;
	}

	struct symbolic before = *base, after = symbolic_plus(before, offset);
	transfer(path, word, mode == POST_INDEX ? before : after, is_pair, is_whole);
	if (mode == POST_INDEX || mode == PRE_INDEX)
		*base = after;
}

static void compute(struct code_path *path, uint32_t word)
{
	unsigned target = bits(word, 0, 5), first = bits(word, 5, 5), second = bits(word, 16, 5);
	uint64_t sign = bits(word, 30, 1) ? -1ULL : 1;

	if ((word & 0xbf800000) == 0x91000000) { // add or sub of a constant, and mov to or from sp
		uint64_t constant = (uint64_t)bits(word, 10, 12) << 12 * bits(word, 22, 1);
		path->registers[target] = symbolic_plus(path->registers[first], sign * constant);
	} else if ((word & 0xbfe0fc00) == 0x8b206000) { // add or sub of a register, to sp
		struct symbolic amount =
			symbolic_multiply(get(path, second), symbolic_constant(sign));
		path->registers[target] = symbolic_add(path->registers[first], amount);
	} else if ((word & 0xffe0ffe0) == 0xaa0003e0) { // mov
		set(path, target, get(path, second));
	} else if ((word & 0xff800000) == 0xd2800000) { // movz
		set(path, target,
		    symbolic_constant((uint64_t)bits(word, 5, 16) << 16 * bits(word, 21, 2)));
	} else if ((word & 0xff800000) == 0x92000000) { // and of a constant, which may align sp
		path->registers[target] = SYMBOLIC_UNKNOWN;
	} else if ((word & 0x1fe00000) != 0x1a400000) { // anything but a conditional compare
		set(path, target, SYMBOLIC_UNKNOWN);
	}
}

// bl, blr, and the forms of blr that check a signature.
static bool is_call(uint32_t word)
{
	return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
}

// The link register nearly always holds some return address, so a walk cannot tell a jump table
// from a tail call. But stubs and tail calls go through x16 or x17.
static bool is_tail_call(uint32_t jump)
{
	return bits(jump, 5, 5) == 16 || bits(jump, 5, 5) == 17;
}

static struct instruction branch(uint64_t offset, enum flow flow, uint64_t distance)
{
	return (struct instruction){ .flow = flow, .target = offset + distance * INSTRUCTION_SIZE };
}

struct instruction arch_execute(struct decoder *decoder, const uint8_t *code, size_t size,
				struct code_path *path)
{
	(void)decoder;
	uint32_t word = (uint32_t)cursor_unsigned(&(struct cursor){ code, code + size, false },
						  INSTRUCTION_SIZE);
	uint64_t offset = path->offset;
	path->offset += INSTRUCTION_SIZE;

	if (word >> 16 == 0 || (word & 0xffe0001f) == 0xd4200000) // udf, brk
		return (struct instruction){ .flow = FLOW_STOP };
	if ((word & 0xfffff000) == 0xd65f0000)
		return (struct instruction){ .flow = FLOW_RETURN };
	if ((word & 0xfefff000) == 0xd61f0000)
		return (struct instruction){ .flow = is_tail_call(word) ? FLOW_INDIRECT_JUMP
									: FLOW_STOP };
	if ((word & 0xfc000000) == 0x14000000)
		return branch(offset, FLOW_JUMP, signed_bits(word, 0, 26));
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) // b.cond, cbz
		return branch(offset, FLOW_BRANCH, signed_bits(word, 5, 19));
	if ((word & 0x7e000000) == 0x36000000) // tbz
		return branch(offset, FLOW_BRANCH, signed_bits(word, 5, 14));

	if (is_call(word))
		code_path_call(path);
	else if ((word & 0xffa0f800) == 0x04205000) // addvl, addpl
		path->registers[bits(word, 0, 5)] = SYMBOLIC_UNKNOWN;
	else if ((word & 0x0a000000) == 0x08000000)
		access_memory(path, word);
	else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000)
		compute(path, word);
	return (struct instruction){ .flow = FLOW_NEXT };
}

struct symbolic arch_return(struct code_path *path)
{
	return path->registers[REGISTER_LR];
}

// The frame record may be anywhere in its frame, so it does not say where the caller's begins.
bool arch_leave_frame(struct code_path *path)
{
	(void)path;
	return false;
}

static uint32_t word_at(const struct object *object, uint64_t file_offset)
{
	uint32_t word = 0;
	object_read(object, file_offset, &word, sizeof(word));
	return word;
}

// mov x8, #SYS_rt_sigreturn; svc #0
static bool is_signal_trampoline(const struct object *object, uint64_t offset)
{
	return word_at(object, offset) == 0xd2801168 &&
	       word_at(object, offset + INSTRUCTION_SIZE) == 0xd4000001;
}

bool arch_known_rule(const struct object *object, uint64_t file_offset, struct unwind_rule *ret)
{
	// The PLT's first stub pushes two words for the dynamic linker: stp x16, x30, [sp, #-16]!
	const uint32_t lazy_binding_push = 0xa9bf7bf0;
	struct code_path path = code_path_at(file_offset);

	for (uint64_t back = 0; back <= 4 * INSTRUCTION_SIZE; back += INSTRUCTION_SIZE) {
		if (back <= 2 * INSTRUCTION_SIZE &&
		    is_signal_trampoline(object, file_offset - back)) {
			*ret = (struct unwind_rule){ .kind = RULE_SIGNAL };
			return true;
		}
		if (word_at(object, file_offset - back) == lazy_binding_push) {
			path.registers[REGISTER_SP] = symbolic_register(REGISTER_SP, back ? 16 : 0);
			*ret = code_path_rule(path);
			return true;
		}
	}
	return false;
}

bool arch_is_return_site(const struct object *object, uint64_t file_offset)
{
	return file_offset % INSTRUCTION_SIZE == 0 &&
	       (is_call(word_at(object, file_offset - INSTRUCTION_SIZE)) ||
		is_signal_trampoline(object, file_offset));
}

bool arch_is_thread_start(const struct object *object, uint64_t file_offset)
{
	// ldp x1, x0, [sp], #16; blr x1
	return word_at(object, file_offset - 2 * INSTRUCTION_SIZE) == 0xa8c103e1 &&
	       word_at(object, file_offset - INSTRUCTION_SIZE) == 0xd63f0020;
}

bool arch_is_fiber_end(const struct object *object, uint64_t file_offset)
{
	// No call leads here, so these few instructions are enough. A nop or a bti may come first.
	if (is_call(word_at(object, file_offset - INSTRUCTION_SIZE)))
		return false;
	if ((word_at(object, file_offset) & 0xffffff3f) == 0xd503241f ||
	    word_at(object, file_offset) == 0xd503201f)
		file_offset += INSTRUCTION_SIZE;
	uint32_t first = word_at(object, file_offset),
		 second = word_at(object, file_offset + INSTRUCTION_SIZE);
	// glibc's: mov x0, x19; cbnz x0, setcontext. Boost's: mov x0, #0; bl _exit
	return (first == 0xaa1303e0 && (second & 0xff00001f) == 0xb5000000) ||
	       (first == 0xd2800000 && is_call(second));
}
