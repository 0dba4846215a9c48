// What probes need to know of an architecture: where its calling conventions pass arguments, and
// enough of a disassembler to tell an instruction's size and what it does to the flow of control.
// Each architecture has an arch_NAME.c beside this file.
#pragma once

#include "base/array.h"
#include "probe/function.h"

// How far the arguments of one call have used up registers and stack.
struct allocation {
	unsigned integers, floats;
	uint64_t stack;
};

// The C convention. The result goes first. `scalars` is what the type is made of.
struct place arch_place_result(struct allocation *used, struct type *type,
			       struct scalar_array scalars);
struct place arch_place_argument(struct allocation *used, struct type *type,
				 struct scalar_array scalars);

#define WORD 8
#define SYSCALL_ARGUMENTS 6

struct arch_conventions {
	uint8_t syscall_registers[SYSCALL_ARGUMENTS];
	unsigned syscall_column; // of the numbers in syscalls.txt
	uint8_t go_registers[PIECE_LIMIT];
	unsigned go_integers, go_floats;
};

extern const struct arch_conventions arch_conventions;

enum operation_kind {
	OPERATION_PLAIN,
	OPERATION_CALL,
	OPERATION_BRANCH, // to the target, or on
	OPERATION_JUMP,
	OPERATION_RETURN,
};

struct operation {
	uint64_t address;
	uint64_t target; // 0 if it is not known before the instruction runs
	uint64_t data; // an address that it reads or takes, relative to itself; or 0
	uint8_t size;
	uint8_t kind; // enum operation_kind
	bool can_be_probed; // the kernel runs it rightly from under a breakpoint
	bool is_code; // and not data that decodes; set by code.c
	bool reads_result; // it reads the register of a result
	bool spoils_result; // it may write that register
};
DEFINE_ARRAY(operation_array, struct operation);

struct disassembler;

struct disassembler *arch_disassembler_create(void);
void arch_disassembler_destroy(struct disassembler *disassembler);

// Returns false if the bytes are no instruction.
bool arch_disassemble(struct disassembler *disassembler, const uint8_t *code, size_t size,
		      uint64_t address, struct operation *ret);

// Where the bytes would call or jump to, if an instruction began with them; or 0. Much cheaper.
uint64_t arch_direct_target(const uint8_t *code, size_t size, uint64_t address);

// Whether the bytes begin with an instruction that does nothing, as at the site of a USDT probe.
bool arch_is_nop(const uint8_t *code, size_t size);

struct named_register {
	enum {
		NAMED_INTEGER,
		NAMED_ZERO,
		NAMED_FLOAT,
		NAMED_THREAD_POINTER,
	} kind;
	uint8_t number, bits, shift; // of an integer register, and the part of it that is meant
};

// Looks a register up by the name that the assembler has for it.
bool arch_find_register(const char *name, struct named_register *ret);
