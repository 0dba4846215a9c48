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

// Where Go saves the caller's frame pointer, from the address of a frame that has grown by `size`.
static inline int32_t arch_go_frame_record(int32_t size __attribute__((unused)))
{
	return -16;
}

// While Go calls C: what it keeps on the system stack, and how far its frame pointer was below its
// stack pointer.
#define GO_SAVED_GOROUTINE 8
#define GO_SAVED_DEPTH 0
#define GO_RECORD_BELOW_SP 0
#define GO_CALL_KEEPS_FRAME_POINTER 1

#define GO_VFORK_RETURN_ADDRESS REGISTER_R12

// What the frame by which C++ enters V8's code has above its frame record.
#define V8_ENTRY_SAVES_SIZE 0

// Whether these eight bytes end with a call that is direct, or through a register or a field.
static inline __attribute__((always_inline)) bool arch_ends_with_call(uint64_t code)
{
	return (code >> 24 & 0xff) == 0xe8 || (code >> 48 & 0xf8ff) == 0xd0ff ||
	       (code >> 40 & 0xf8ff) == 0x50ff || (code >> 16 & 0xf8ff) == 0x90ff;
}

// Whether interrupted JIT code has no frame at the moment, so that the word at the top of the stack
// is its return address. `next` is the 8 bytes at the pc, `call` is the 8 bytes before the supposed
// return address, and `distance` is the pc minus that address.
static inline __attribute__((always_inline)) bool
arch_is_frameless(uint64_t next, uint64_t call, uint64_t distance, bool is_v8_builtin)
{
	const uint64_t push_rbp = 0x55, ret = 0xc3, ret_and_pop = 0xc2, call_rcx = 0xd1ff,
		       direct_call = 0xe8, builtins_size = 1 << 21, small_function_size = 256;
	uint64_t first = next & 0xff, past_target = distance - (uint64_t)((int64_t)call >> 32);
	if (first == push_rbp || first == ret || first == ret_and_pop)
		return true;
	// V8's interpreter calls its bytecode handlers with `call *%rcx`, and builtins jump to one
	// another.
	if (is_v8_builtin && call >> 48 == call_rcx)
		return true;
	return (call >> 24 & 0xff) == direct_call &&
	       (is_v8_builtin ? past_target + builtins_size < 2 * builtins_size
			      : past_target < small_function_size);
}
