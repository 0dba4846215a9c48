// SPDX-License-Identifier: MIT OR GPL-2.0-only
// CPython's trampoline on arm64. A build that signs return addresses has one more instruction at
// the start, and one before the return.
//
//    0  stp x29, x30, [sp, #-16]!
//    4  mov x29, sp
//    8  blr x3
//   12  ldp x29, x30, [sp], #16
//   16  ret
#pragma once

#include "bpf/frame_step.h"

SHARED_INLINE bool python_is_trampoline(const struct target *target, uint64_t start)
{
	return target_word(target, start) == 0x910003fda9bf7bfd &&
	       target_word(target, start + 8) == 0xa8c17bfdd63f0060;
}

SHARED_INLINE bool python_find_trampoline_rule(const struct target *target, uint64_t pc,
					       struct unwind_rule *rule)
{
	if (python_is_trampoline(target, pc - 12) || python_is_trampoline(target, pc - 8) ||
	    python_is_trampoline(target, pc - 4))
		step_rule_with_record(rule, REGISTER_SP, FRAME_RECORD_SIZE);
	else if (python_is_trampoline(target, pc) || python_is_trampoline(target, pc - 16) ||
		 python_is_trampoline(target, pc + 4) || python_is_trampoline(target, pc - 20))
		step_rule_without_saves(rule, REGISTER_SP, 0);
	else
		return false;
	return true;
}
