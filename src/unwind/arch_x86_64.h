// The registers of x86-64, by their DWARF numbers, and its signal frame.
#pragma once

enum unwind_register {
	REGISTER_AX,
	REGISTER_DX,
	REGISTER_CX,
	REGISTER_BX,
	REGISTER_SI,
	REGISTER_DI,
	REGISTER_FP,
	REGISTER_SP,
	REGISTER_R8,
	REGISTER_R9,
	REGISTER_R10,
	REGISTER_R11,
	REGISTER_R12,
	REGISTER_R13,
	REGISTER_R14,
	REGISTER_R15,
	REGISTER_PC,
	REGISTER_COUNT,
	REGISTER_RESULT = REGISTER_AX,
	REGISTER_RETURN_ADDRESS = REGISTER_PC, // the CFI column that holds the return address
};

#define REGISTER_NAMES                                                                           \
	"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11", "r12", \
		"r13", "r14", "r15", "rip"

// A rule has a slot for each register that survives a call. The first two are the return address
// and the stack pointer.
#define SLOT_COUNT 8

// The register of a slot from the fourth on.
static inline __attribute__((always_inline)) unsigned arch_slot_register(unsigned slot)
{
	return slot == 3 ? REGISTER_BX : REGISTER_R12 + slot - 4;
}

// What a call adds to the stack.
#define CALL_PUSH_SIZE 8

// The registers of a function's first integer arguments, and the one with Go's current goroutine.
#define ARGUMENT_REGISTERS \
	REGISTER_DI, REGISTER_SI, REGISTER_DX, REGISTER_CX, REGISTER_R8, REGISTER_R9
#define REGISTER_GOROUTINE REGISTER_R14

// The bytes below the stack pointer that a function may still be using.
#define RED_ZONE_SIZE 128

// Where `uc_stack` is, from the stack pointer of the signal-return trampoline.
#define SIGNAL_FRAME_STACK_OFFSET 16

// Where an interrupted register is, from the same stack pointer: see `struct sigcontext`.
static inline __attribute__((always_inline)) unsigned signal_frame_offset(unsigned number)
{
	const unsigned context = 40;
	// One hexadecimal digit for each of rax to rsp, from the right.
	const unsigned low_positions = 0xfa89becd;

	if (number < REGISTER_R8)
		return context + 8 * (low_positions >> 4 * number & 0xf);
	return context + 8 * (number == REGISTER_PC ? 16 : number - REGISTER_R8);
}
