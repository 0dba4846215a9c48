// SPDX-License-Identifier: MIT OR GPL-2.0-only
// How V8's code makes and removes frames on x86-64. Included by step.h.
#pragma once

#define V8_BYTECODE_REGISTER REGISTER_R12
#define V8_BYTECODE_OFFSET_REGISTER REGISTER_R9

SHARED_INLINE enum v8_frame v8_frame_at(const uint8_t *next)
{
	const uint8_t push_rbp = 0x55, pop_rbp = 0x5d, ret = 0xc3, ret_and_pop = 0xc2;
	if (next[0] == 0x48 && next[1] == 0x89 && next[2] == 0xe5) // mov %rsp,%rbp
		return V8_ONLY_RECORD;
	// `mov %rbp,%rsp` ends with 0xe5. The number of arguments is compared before the return.
	bool has_left = (next[-2] == 0xe5 && next[-1] == pop_rbp) ||
			(next[-6] == 0xe5 && next[-5] == pop_rbp && next[-3] == 0x83);
	return has_left || next[0] == push_rbp || next[0] == ret || next[0] == ret_and_pop
		       ? V8_NO_FRAME
		       : V8_SOME_FRAME;
}

SHARED_INLINE bool v8_is_before_prologue(const uint8_t *next)
{
	const uint32_t push_rbp_and_mov = 0xe5894855;
	uint32_t window = 0;
#pragma GCC unroll 64
	for (int i = 0; i < V8_CODE_SIZE - V8_CODE_BEFORE; i++) {
		window = window >> 8 | (uint32_t)next[i] << 24;
		if (window == push_rbp_and_mov)
			return true;
	}
	return false;
}

// Where a leaf returns to, if it has no frame.
SHARED_INLINE uint64_t v8_leaf_return(const struct target *target,
				      const struct unwind_registers *leaf)
{
	return target_stack_word(target, leaf->value[REGISTER_SP]);
}

// `before` is the eight bytes before a return address.
SHARED_INLINE enum v8_call v8_call_in(uint64_t before)
{
	if ((before >> 24 & 0xff) == 0xe8)
		return V8_DIRECT_CALL;
	// Through a register, or through the table of builtins that r13 points to.
	return (before >> 48 & 0xf8ff) == 0xd0ff || (before >> 8 & 0xffffff) == 0x95ff41
		       ? V8_INDIRECT_CALL
		       : V8_NO_CALL;
}
