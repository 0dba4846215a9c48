// What a walk knows of one frame's registers. Shared with the BPF programs.
#pragma once

#include "unwind/outcome.h"
#include "unwind/rule.h"

#define ALL_REGISTERS ((1ULL << REGISTER_COUNT) - 1)

struct unwind_registers {
	uint64_t value[REGISTER_COUNT];
	uint64_t known; // a bit for each register
	// Most saved registers are never needed, so they are read late. For these, `value` is the
	// address at which the register was saved.
	uint64_t in_memory;
	uint64_t initial_sp; // where the kernel started the process's stack
	uint64_t signature_bits; // of a return address, on a processor that signs them
	uint32_t interrupted; // the pc is not a return address
	uint32_t stack_switches;
};

// The frame as a stack stores it.
SHARED_INLINE uint64_t registers_frame(const struct unwind_registers *registers)
{
	return registers->value[REGISTER_PC] | (registers->interrupted ? FRAME_EXACT : 0);
}

// An address inside the instruction that the frame is executing. A call may be the last
// instruction of its function, so its return address can belong to the next one.
SHARED_INLINE uint64_t frame_instruction(uint64_t frame)
{
	return frame & FRAME_EXACT ? frame & ~FRAME_EXACT : frame - 1;
}
