// SPDX-License-Identifier: MIT OR GPL-2.0-only
// CPython's trampolines on x86-64. Either kind may have an `endbr64` before it.
//
//    0  sub $8, %rsp        0  push %rbp
//    4  call *%rcx          1  mov %rsp, %rbp
//    6  add $8, %rsp        4  call *%rcx
//   10  ret                 6  pop %rbp
//                           7  ret
#pragma once

#include "bpf/frame_step.h"

#define PYTHON_ENDBR_SIZE 4

SHARED_INLINE bool python_is_plain_trampoline(const struct target *target, uint64_t start)
{
	return target_word(target, start) == 0x8348d1ff08ec8348 &&
	       target_word(target, start + 3) == 0xc308c48348d1ff08;
}

SHARED_INLINE bool python_is_framed_trampoline(const struct target *target, uint64_t start)
{
	return target_word(target, start) == 0xc35dd1ffe5894855;
}

SHARED_INLINE bool python_find_trampoline_rule(const struct target *target, uint64_t pc,
					       struct unwind_rule *rule)
{
	if (python_is_plain_trampoline(target, pc - 6) ||
	    python_is_plain_trampoline(target, pc - 4))
		step_rule_without_saves(rule, REGISTER_SP, 2 * CALL_PUSH_SIZE);
	else if (python_is_framed_trampoline(target, pc - 6) ||
		 python_is_framed_trampoline(target, pc - 4) ||
		 python_is_framed_trampoline(target, pc - 1))
		step_rule_with_record(rule, REGISTER_SP, FRAME_RECORD_SIZE);
	else if (python_is_plain_trampoline(target, pc) ||
		 python_is_plain_trampoline(target, pc - 10) ||
		 python_is_plain_trampoline(target, pc + PYTHON_ENDBR_SIZE) ||
		 python_is_framed_trampoline(target, pc) ||
		 python_is_framed_trampoline(target, pc - 7) ||
		 python_is_framed_trampoline(target, pc + PYTHON_ENDBR_SIZE))
		step_rule_without_saves(rule, REGISTER_SP, CALL_PUSH_SIZE);
	else
		return false;
	return true;
}
