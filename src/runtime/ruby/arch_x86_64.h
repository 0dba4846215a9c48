// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Ruby on x86-64. YJIT's code is entered and left with
//
//	push %r13; push %r12; push %rbx; mov %rdi,%r12
//	pop %rbx; pop %r12; pop %r13; ret
//
// In between it pushes only a few registers around some calls, and leaves %rbp alone.
#pragma once

// Thread-local variables lie below the thread pointer.
#define RUBY_LOCALS_DIRECTION (-1)

#define RUBY_CONTEXT_SLOT 4 // that of %r12 in a rule
#define RUBY_FRAME_WORD_LIMIT 14

// Whether the code is about to return, and no longer has its context.
SHARED_INLINE bool ruby_is_leaving(uint64_t next)
{
	return (next & 0xff) == 0xc3 || (next & 0xffffff) == 0xc35d41;
}

// The frame ends at the first word that is a return address in Ruby.
SHARED_INLINE void ruby_find_rule(const struct ruby_process *process, const struct target *target,
				  const struct unwind_registers *callee, struct unwind_rule *rule)
{
	uint64_t sp = callee->value[REGISTER_SP], fp = target_register(target, callee, REGISTER_FP);
#pragma GCC unroll 16
	for (int32_t offset = 0; offset < 8 * RUBY_FRAME_WORD_LIMIT; offset += 8) {
		// With --yjit-perf or --zjit there is a frame pointer, and the first rule stands.
		if (sp + (uint64_t)offset == fp)
			return;
		uint64_t word = target_stack_word(target, sp + (uint64_t)offset);
		if (word - process->code_start < process->code_size &&
		    arch_ends_with_call(target_word(target, word - 8))) {
			step_rule_without_saves(rule, REGISTER_SP, offset + CALL_PUSH_SIZE);
			return;
		}
	}
}

// These two are given eight bytes of code and their address, and return 0 for any other code.

// The target of a `jmp`.
SHARED_INLINE uint64_t ruby_jump_target(uint64_t code, uint64_t address)
{
	return (code & 0xff) == 0xe9 ? address + 5 + (uint64_t)(int32_t)(code >> 8) : 0;
}

// The variable of a `mov variable(%rip),%eax`.
SHARED_INLINE uint64_t ruby_loaded_variable(uint64_t code, uint64_t address)
{
	return (code & 0xffff) == 0x058b ? address + 6 + (uint64_t)(int32_t)(code >> 16) : 0;
}
