// SPDX-License-Identifier: MIT OR GPL-2.0-only
// A step through the two kinds of code that PHP generates, neither of which keeps a frame pointer:
// regular expressions, which PCRE compiles by default, and scripts, if opcache's JIT is on.
//
// Compiled scripts keep the interpreter's chain of frames, so their names come from that as usual.
#pragma once

#include "bpf/frame_step.h"
#include "runtime/php/layout.h"

struct php_jit_layout {
	uint64_t code_start, code_size; // of the interpreter; 0 if its loop has no usable rule
	struct unwind_rule loop_rule; // that of the body of execute_ex()
};

ASSERT_IS_LAYOUT(struct php_jit_layout);

#define PHP_NOTE_OF_PATTERN 1

// clang-format off
#include ARCH_HEADER(runtime/php)
// clang-format on

SHARED_INLINE bool php_take_step(const struct php_jit_layout *layout, const struct target *target,
				 const struct unwind_registers *callee, struct frame_step *step)
{
	if (php_step_from_pattern(target, callee, &step->rule))
		step->note.kind = PHP_NOTE_OF_PATTERN;
	else if (php_step_from_loop(layout, target, callee, &step->rule))
		step->note.kind = NOTE_OF_LOOP;
	return step->note.kind;
}
