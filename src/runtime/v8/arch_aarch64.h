// SPDX-License-Identifier: MIT OR GPL-2.0-only
// How V8's code makes and removes frames on arm64. Included by step.h.
#pragma once

#define V8_BYTECODE_REGISTER (REGISTER_X19 + 1)
#define V8_BYTECODE_OFFSET_REGISTER REGISTER_X19

#define V8_PUSH_RECORD 0xa9bf7bfd // stp x29, x30, [sp, #-16]!
#define V8_POP_RECORD 0xa8c17bfd // ldp x29, x30, [sp], #16
#define V8_SET_FRAME_POINTER 0x910003fd // mov x29, sp
#define V8_RETURN 0xd65f03c0

SHARED_INLINE uint32_t v8_instruction(const uint8_t *next, int64_t index)
{
	uint32_t instruction;
	__builtin_memcpy(&instruction, __builtin_assume_aligned(next + 4 * index, 4), 4);
	return instruction;
}

SHARED_INLINE enum v8_frame v8_frame_at(const uint8_t *next)
{
	uint32_t instruction = v8_instruction(next, 0);
	if (instruction == V8_SET_FRAME_POINTER && v8_instruction(next, -1) == V8_PUSH_RECORD)
		return V8_ONLY_RECORD;
	return instruction == V8_PUSH_RECORD || instruction == V8_RETURN ||
			       v8_instruction(next, -1) == V8_POP_RECORD
		       ? V8_NO_FRAME
		       : V8_SOME_FRAME;
}

SHARED_INLINE bool v8_is_before_prologue(const uint8_t *next)
{
#pragma GCC unroll 16
	for (int i = 0; i < (V8_CODE_SIZE - V8_CODE_BEFORE) / 4; i++)
		if (v8_instruction(next, i) == V8_PUSH_RECORD)
			return true;
	return false;
}

// Where a leaf returns to, if it has no frame.
SHARED_INLINE uint64_t v8_leaf_return(const struct target *target,
				      const struct unwind_registers *leaf)
{
	return target_register(target, leaf, REGISTER_LR) & ~leaf->signature_bits;
}

// `before` is the eight bytes before a return address.
SHARED_INLINE enum v8_call v8_call_in(uint64_t before)
{
	const uint32_t bl = 0x25, blr = 0xd63f0000, register_bits = 0x3e0;
	uint32_t instruction = (uint32_t)(before >> 32);
	if (instruction >> 26 == bl)
		return V8_DIRECT_CALL;
	return (instruction & ~register_bits) == blr ? V8_INDIRECT_CALL : V8_NO_CALL;
}
