// SPDX-License-Identifier: MIT OR GPL-2.0-only
// HotSpot's frames on arm64. A compiled method begins and ends with
//
//	sub sp, sp, #N; stp x29, x30, [sp, #N-16]    or    stp x29, x30, [sp, #-16]!; sub sp, sp,
//#N-16 	ldp x29, x30, [sp, #N-16]; add sp, sp, #N; a check for a safepoint; ret
#pragma once

#define HOTSPOT_BYTECODE (-72)
#define HOTSPOT_METHOD_REGISTER 12
#define HOTSPOT_BYTECODE_REGISTER 22
#define HOTSPOT_CALLER_SP_REGISTER(version) ((version) >= 20 ? 19 : 13)

// The instruction at this distance from the next one.
#define CODE_AT(distance) (((const uint32_t *)code)[HOTSPOT_CODE_BEFORE / 4 + (distance)])

#define IS_STORE_OF_RECORD(word) (((word)&0xffc07fff) == 0xa9007bfd)
#define IS_ADDITION_TO_SP(word) (((word)&0xff8003ff) == 0x910003ff)
#define PUSH_RECORD 0xa9bf7bfd
#define POP_RECORD 0xa8c17bfd
#define RET 0xd65f03c0

SHARED_INLINE void hotspot_rule_of_entry(uint8_t caller_sp_register,
					 bool is_on_stack __attribute__((unused)),
					 struct unwind_rule *rule)
{
	step_rule_without_saves(rule, REGISTER_SP, 0);
	rule->base[SLOT_SP] = caller_sp_register;
}

// `offset` is that of the next instruction in the blob's code.
SHARED_INLINE enum hotspot_frame hotspot_frame_in_prologue(const uint64_t *code, uint64_t offset)
{
	if (IS_STORE_OF_RECORD(CODE_AT(0)))
		return HOTSPOT_UNSAVED;
#pragma GCC unroll 16
	for (int back = 1; back <= HOTSPOT_CODE_BEFORE / 4; back++) {
		if (4ULL * back > offset)
			break;
		if (IS_STORE_OF_RECORD(CODE_AT(-back)))
			return HOTSPOT_WHOLE_FRAME;
		if (CODE_AT(-back) == PUSH_RECORD)
			return back == 1 ? HOTSPOT_ONLY_RECORD : HOTSPOT_WHOLE_FRAME;
	}
	return HOTSPOT_NO_FRAME;
}

SHARED_INLINE enum hotspot_frame hotspot_frame_in_body(const uint64_t *code)
{
	enum {
		CHECK_LENGTH = 3
	};
	if (CODE_AT(0) == POP_RECORD)
		return HOTSPOT_ONLY_RECORD;
#pragma GCC unroll 4
	for (int back = 1; back <= CHECK_LENGTH + 1; back++) {
		if (CODE_AT(-back) == RET)
			break;
		if (IS_ADDITION_TO_SP(CODE_AT(-back)) || CODE_AT(-back) == POP_RECORD)
			return HOTSPOT_NO_FRAME;
	}
	return CODE_AT(0) == RET ? HOTSPOT_NO_FRAME : HOTSPOT_WHOLE_FRAME;
}

// For a stub that gives no size. If it has a frame, it keeps a frame pointer. `is_saved` says that
// the frame pointer leads to what the link register holds.
SHARED_INLINE enum hotspot_frame hotspot_frame_of_stub(const uint64_t *code,
						       bool has_return_address, bool is_saved)
{
	if (CODE_AT(-1) == PUSH_RECORD)
		return HOTSPOT_ONLY_RECORD;
	return is_saved || !has_return_address ? HOTSPOT_WHOLE_FRAME : HOTSPOT_NO_FRAME;
}
