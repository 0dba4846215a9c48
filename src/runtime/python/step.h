// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Unwinds the trampolines of `python -X perf`. CPython calls each function through its own copy of
// a few instructions, so that perf can tell functions apart by address. Nothing says where the
// copies are, so they are known by those instructions.
#pragma once

#include "bpf/frame_step.h"

// clang-format off
#include ARCH_HEADER(runtime/python)
// clang-format on

#define PYTHON_NOTE_TRAMPOLINE 1

struct python_trampolines {
	uint64_t are_hidden;
};

ASSERT_IS_LAYOUT(struct python_trampolines);

SHARED_INLINE bool python_take_step(const struct python_trampolines *trampolines,
				    const struct target *target,
				    const struct unwind_registers *callee, struct frame_step *step)
{
	if (!python_find_trampoline_rule(target, callee->value[REGISTER_PC], &step->rule))
		return false;
		// A trampoline leaves alone the registers that its caller may need.
#pragma GCC unroll 64
	for (unsigned slot = SLOT_FP + 1; slot < SLOT_COUNT; slot++)
		step->rule.place[slot] = PLACE_SAME;
	step->note.kind = trampolines->are_hidden ? PYTHON_NOTE_TRAMPOLINE : 0;
	return true;
}
