// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Unwinds the frame of YJIT's code.
//
// Compiled methods jump to one another, and keep their frames on Ruby's own stack as interpreted
// ones do. So they all share one native frame, which needs no name. Their code is told from any
// other by the execution context, which it keeps in a register.
#pragma once

#include "runtime/ruby/layout.h"

// clang-format off
#include ARCH_HEADER(runtime/ruby)
// clang-format on

#define RUBY_HIDDEN_FRAME 1

SHARED_INLINE bool ruby_is_compiled(const struct ruby_process *process, const struct target *target,
				    const struct unwind_registers *callee)
{
	static const uint8_t arguments[] = { ARGUMENT_REGISTERS };
	if (ruby_is_context(target,
			    target_register(target, callee, slot_register(RUBY_CONTEXT_SLOT)),
			    process->thread_context))
		return true;
	// As the code is entered, the context is still its first argument.
	return callee->interrupted &&
	       (ruby_is_leaving(target_word(target, callee->value[REGISTER_PC])) ||
		ruby_is_context(target, target_register(target, callee, arguments[0]),
				process->thread_context));
}

SHARED_INLINE bool ruby_take_step(const struct ruby_process *process, const struct target *target,
				  const struct unwind_registers *callee, struct frame_step *step)
{
	if (!ruby_is_compiled(process, target, callee))
		return false;
	ruby_find_rule(process, target, callee, &step->rule);
	// ZJIT's methods call one another, and all of them have the same context.
	if (step->rule.quirk == QUIRK_JIT)
		step->rule.place[RUBY_CONTEXT_SLOT] = PLACE_SAME;
	step->note.kind = process->has_perf_map ? 0 : RUBY_HIDDEN_FRAME;
	return true;
}
