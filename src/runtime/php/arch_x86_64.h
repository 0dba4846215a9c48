// SPDX-License-Identifier: MIT OR GPL-2.0-only
// PHP on x86-64: its registers, and the frames of the code that it generates.
#pragma once

// When it is built with GCC, the interpreter keeps its frame and its instruction in registers.
#define PHP_SAVED_FRAME(saved) ((saved)->r14)
#define PHP_SAVED_OP(saved) ((saved)->r15)

#define PHP_KNOWS_GENERATED_CODE true

// A frame is larger by one of these while a compiled trace is being left, with every register
// saved.
#define PHP_TRACE_EXIT_SIZE 256
#define PHP_TRACE_EXIT_PADDING 16

// From pcre2_jit_match.c: a compiled pattern is given a structure on its caller's stack.
#define PCRE_SUBJECT_END 24
#define PCRE_FRAME_LIMIT (80 << 10)
#define PCRE_CALLER_WORDS 6

// Whether the bytes before `address` are a call through a pointer.
SHARED_INLINE bool php_follows_indirect_call(const struct target *target, uint64_t address)
{
	const uint64_t through_register = 0xd0ff, through_memory = 0x10ff, through_global = 0x15ff;
	uint64_t code = target_word(target, address - sizeof(code)), last = code >> 48 & 0xf8ff;
	return last == through_register || last == through_memory ||
	       (code >> 16 & 0xffff) == through_global;
}

// A compiled regular expression has a frame whose size only it knows. But rbp points to its
// arguments, which lie just above that, and rbx is the end of the subject that they give.
SHARED_INLINE bool php_step_from_pattern(const struct target *target,
					 const struct unwind_registers *callee,
					 struct unwind_rule *rule)
{
	uint64_t arguments = target_register(target, callee, REGISTER_FP),
		 end = target_register(target, callee, REGISTER_BX);
	if (arguments - callee->value[REGISTER_SP] > PCRE_FRAME_LIMIT || !end ||
	    target_stack_word(target, arguments + PCRE_SUBJECT_END) != end)
		return false;
		// Below the return address are saved registers, but above it may be an older one.
#pragma GCC unroll 6
	for (int words = PCRE_CALLER_WORDS - 1; words >= 0; words--) {
		int32_t offset = -8 * words;
		if (!php_follows_indirect_call(
			    target, target_stack_word(target, arguments + (uint64_t)(offset - 8))))
			continue;
		// It begins by pushing rbx, r15, r14, r13 and rbp.
		step_rule_with_record(rule, REGISTER_FP, offset);
		rule->offset[SLOT_FP] = -48;
		return true;
	}
	return false;
}

SHARED_INLINE bool php_returns_at(const struct php_jit_layout *layout, const struct target *target,
				  uint64_t cfa)
{
	uint64_t address = target_stack_word(target, cfa - CALL_PUSH_SIZE);
	return address - layout->code_start < layout->code_size &&
	       php_follows_indirect_call(target, address);
}

// execute_ex() does not call compiled PHP but jumps to it, so the frame is still its own. That is
// believed if it leads to a call in PHP's own code.
SHARED_INLINE bool php_step_from_loop(const struct php_jit_layout *layout,
				      const struct target *target,
				      const struct unwind_registers *callee,
				      struct unwind_rule *rule)
{
	bool has_frame_pointer = layout->loop_rule.cfa_base == REGISTER_FP;
	uint64_t cfa = (has_frame_pointer ? target_register(target, callee, REGISTER_FP)
					  : callee->value[REGISTER_SP]) +
		       (uint64_t)layout->loop_rule.cfa_offset;
	int32_t extra = 0;
	if (!php_returns_at(layout, target, cfa)) {
		extra = PHP_TRACE_EXIT_SIZE;
		if (!php_returns_at(layout, target, cfa + PHP_TRACE_EXIT_SIZE))
			extra += PHP_TRACE_EXIT_PADDING;
		if (has_frame_pointer || !php_returns_at(layout, target, cfa + (uint64_t)extra))
			return false;
	}
	*rule = layout->loop_rule;
	rule->cfa_offset += extra;
	return true;
}
