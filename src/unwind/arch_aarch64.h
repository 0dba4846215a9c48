// The registers of arm64, by their DWARF numbers, and its signal frame.
#pragma once

enum unwind_register {
	REGISTER_X0,
	REGISTER_X19 = 19,
	REGISTER_FP = 29,
	REGISTER_LR,
	REGISTER_SP,
	REGISTER_PC,
	REGISTER_COUNT,
	REGISTER_RESULT = REGISTER_X0,
	REGISTER_RETURN_ADDRESS = REGISTER_LR, // the CFI column that holds the return address
};

#define REGISTER_NAMES                                                                          \
	"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", \
		"x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22", "x23", "x24",    \
		"x25", "x26", "x27", "x28", "x29", "x30", "sp", "pc"

// A rule has slots for the return address, the stack pointer, the frame pointer, and x19 to x23.
// x24 to x28 survive a call too, but no known code finds its frame through them.
#define SLOT_COUNT 8

// The register of a slot from the fourth on.
static inline __attribute__((always_inline)) unsigned arch_slot_register(unsigned slot)
{
	return REGISTER_X19 + slot - 3;
}

// What a call adds to the stack.
#define CALL_PUSH_SIZE 0

// The registers of a function's first integer arguments, and the one with Go's current goroutine.
#define ARGUMENT_REGISTERS 0, 1, 2, 3, 4, 5, 6, 7
#define REGISTER_GOROUTINE 28

// The bytes below the stack pointer that a function may still be using.
#define RED_ZONE_SIZE 0

// Where `uc_stack` is, from the stack pointer of the signal-return trampoline, after the siginfo.
#define SIGNAL_FRAME_STACK_OFFSET (128 + 16)

// Where an interrupted register is, from the same stack pointer: see `struct sigcontext`.
static inline __attribute__((always_inline)) unsigned signal_frame_offset(unsigned number)
{
	const unsigned context = 128 + 176, fault_address = 8;
	return context + fault_address + 8 * number;
}

// Where Go saves the caller's frame pointer, from the address of a frame that has grown by `size`.
static inline int32_t arch_go_frame_record(int32_t size)
{
	return -size - 8;
}

// While Go calls C: what it keeps on the system stack, and how far its frame pointer was below its
// stack pointer.
#define GO_SAVED_GOROUTINE 0
#define GO_SAVED_DEPTH 8
#define GO_RECORD_BELOW_SP 8
#define GO_CALL_KEEPS_FRAME_POINTER 0

#define GO_VFORK_RETURN_ADDRESS REGISTER_LR

// What the frame by which C++ enters V8's code has above its frame record: x19 to x28, and d8 to
// d15.
#define V8_ENTRY_SAVES_SIZE (18ULL * 8)

// Whether these eight bytes end with `bl` or `blr`.
static inline __attribute__((always_inline)) bool arch_ends_with_call(uint64_t code)
{
	return (code >> 32 & 0xfc000000) == 0x94000000 || (code >> 32 & 0xfffffc1f) == 0xd63f0000;
}

// A call leaves nothing on the stack that would show a function to have no frame.
#define arch_is_frameless(next, call, distance, is_v8_builtin) ((void)(is_v8_builtin), false)
