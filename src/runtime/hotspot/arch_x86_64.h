// SPDX-License-Identifier: MIT OR GPL-2.0-only
// HotSpot's frames on x86-64. A compiled method begins and ends with
//
//	mov %eax,-0x14000(%rsp); push %rbp; sub $N,%rsp    or    sub $N,%rsp; mov %rbp,M(%rsp)
//	add $N,%rsp; pop %rbp; a check for a safepoint; ret
#pragma once

#define HOTSPOT_BYTECODE (-64)
#define HOTSPOT_METHOD_REGISTER REGISTER_BX
#define HOTSPOT_BYTECODE_REGISTER REGISTER_R13
#define HOTSPOT_CALLER_SP_REGISTER(version) REGISTER_R13

// The byte at this distance from the next instruction.
#define CODE_AT(distance) (((const uint8_t *)code)[HOTSPOT_CODE_BEFORE + (distance)])

enum {
	PUSH_RBP = 0x55,
	POP_RBP = 0x5d,
	RET = 0xc3,
	ADD_RSP = 0xc4,
	SUB_RSP = 0xec,
};

// The interpreter takes the return address into %rax while it makes room for variables.
SHARED_INLINE void hotspot_rule_of_entry(uint8_t caller_sp_register, bool is_on_stack,
					 struct unwind_rule *rule)
{
	step_rule_without_saves(rule, REGISTER_SP, CALL_PUSH_SIZE);
	rule->base[SLOT_SP] = caller_sp_register;
	if (is_on_stack)
		return;
	rule->place[SLOT_RETURN_ADDRESS] = PLACE_VALUE;
	rule->base[SLOT_RETURN_ADDRESS] = REGISTER_AX;
	rule->offset[SLOT_RETURN_ADDRESS] = 0;
}

// `offset` is that of the next instruction in the blob's code.
SHARED_INLINE enum hotspot_frame hotspot_frame_in_prologue(const uint64_t *code, uint64_t offset)
{
	// Looks for a `sub $N,%rsp`, which has the bytes 0x81 or 0x83 and then 0xec, a word at a
	// time.
	const uint64_t ones = 0x0101010101010101;
	uint64_t subtractions = 0;
#pragma GCC unroll 8
	for (int i = 2; i < HOTSPOT_CODE_BEFORE / 8; i++) {
		uint64_t difference = ((code[i] | 2 * ones) ^ 0x83 * ones) |
				      ((code[i] >> 8 | code[i + 1] << 56) ^ SUB_RSP * ones);
		subtractions |= (difference - ones) & ~difference & 0x80 * ones;
	}
	bool saves_next = CODE_AT(0) == 0x48 && CODE_AT(1) == 0x89 && (CODE_AT(2) | 0xc0) == 0xec;
	if (subtractions)
		return saves_next ? HOTSPOT_UNSAVED : HOTSPOT_WHOLE_FRAME;
	// A `mov %rsp,%rbp` may follow the push.
	return offset && (CODE_AT(-1) == PUSH_RBP ||
			  (CODE_AT(-4) == PUSH_RBP && CODE_AT(-3) == 0x48))
		       ? HOTSPOT_ONLY_RECORD
		       : HOTSPOT_NO_FRAME;
}

SHARED_INLINE enum hotspot_frame hotspot_frame_in_body(const uint64_t *code)
{
	if (CODE_AT(0) == POP_RBP)
		return HOTSPOT_ONLY_RECORD;
	bool has_just_left =
		CODE_AT(-1) == POP_RBP && (CODE_AT(-3) == ADD_RSP || CODE_AT(-6) == ADD_RSP);
	// The check ends with a `ja`, or before Java 16, with a `test`.
	bool is_checking = (CODE_AT(0) == 0x0f && CODE_AT(1) == 0x87 && CODE_AT(6) == RET) ||
			   (CODE_AT(0) == 0x41 && CODE_AT(1) == 0x85 && CODE_AT(3) == RET);
	return CODE_AT(0) == RET || has_just_left || is_checking ? HOTSPOT_NO_FRAME
								 : HOTSPOT_WHOLE_FRAME;
}

// For a stub that gives no size. If it has a frame, it keeps a frame pointer. The second argument
// says that the top of the stack is a return address.
SHARED_INLINE enum hotspot_frame hotspot_frame_of_stub(const uint64_t *code,
						       bool has_return_address,
						       bool is_saved __attribute__((unused)))
{
	if (CODE_AT(-1) == PUSH_RBP && CODE_AT(0) == 0x48 && (CODE_AT(1) | 2) == 0x8b)
		return HOTSPOT_ONLY_RECORD;
	return has_return_address || CODE_AT(0) == PUSH_RBP || CODE_AT(0) == RET
		       ? HOTSPOT_NO_FRAME
		       : HOTSPOT_WHOLE_FRAME;
}
