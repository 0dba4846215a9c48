// Corrections to the unwind step for frames that a rule's offsets cannot describe: those of JIT
// code, V8's builtins and Go's runtime. A rule's `quirk` selects one. Included by unwind/step.h.
#pragma once

// No generated function has a larger frame.
#define JIT_FRAME_SIZE_LIMIT (1 << 20)

SHARED_INLINE bool quirk_trusts_frame_pointer(uint8_t quirk)
{
	return quirk == QUIRK_JIT || quirk == QUIRK_V8_BUILTIN;
}

// Finds the CFA on the goroutine's stack, for a call from Go into C, which runs on the thread's
// stack. The frame pointer may not lead back: arm64 drops it, and a callback from C into Go can
// move the goroutine's stack. But Go saves the goroutine, and the frame's distance from the top of
// its stack.
SHARED_INLINE enum walk_outcome quirk_find_goroutine(const struct unwind_rule *rule,
						     const struct unwind_registers *callee,
						     struct stack_memory *memory, uint64_t *cfa)
{
	uint64_t sp = callee->value[REGISTER_SP], goroutine, depth, bottom, top;
	// The saved goroutine is NULL if Go was on the thread's stack already.
	if (callee->interrupted || !stack_read(memory, sp + GO_SAVED_GOROUTINE, &goroutine) ||
	    !goroutine)
		return WALK_CONTINUES;
	if (!stack_read(memory, sp + GO_SAVED_DEPTH, &depth) ||
	    !stack_read(memory, goroutine, &bottom) ||
	    !stack_read(memory, goroutine + sizeof(top), &top) || depth > top - bottom)
		return GO_CALL_KEEPS_FRAME_POINTER ? WALK_CONTINUES : WALK_UNREADABLE_STACK;
	*cfa = top - depth - GO_RECORD_BELOW_SP + (uint64_t)rule->cfa_offset;
	return WALK_CONTINUES;
}

// Corrects the frame's address, or says why the walk ends.
SHARED_INLINE enum walk_outcome quirk_check_cfa(const struct unwind_rule *rule,
						const struct unwind_registers *callee,
						struct stack_memory *memory, uint64_t *cfa)
{
	if (rule->quirk == QUIRK_MOVING_STACK)
		return quirk_find_goroutine(rule, callee, memory, cfa);
	if (quirk_trusts_frame_pointer(rule->quirk) &&
	    (*cfa - callee->value[REGISTER_SP] > JIT_FRAME_SIZE_LIMIT || *cfa % sizeof(*cfa)))
		return WALK_JIT_CODE;
	return WALK_CONTINUES;
}

// In a leaf that has not set up a frame, following the frame pointer would skip the caller. This
// detects that from the machine code.
SHARED_INLINE void quirk_find_frameless(uint8_t quirk, const struct unwind_registers *callee,
					struct stack_memory *memory,
					struct unwind_registers *caller)
{
	uint64_t sp = callee->value[REGISTER_SP], pc = callee->value[REGISTER_PC], top, call, next;
	if (!CALL_PUSH_SIZE || !callee->interrupted || !stack_read(memory, sp, &top) ||
	    !stack_read(memory, top - sizeof(call), &call) || !stack_read(memory, pc, &next) ||
	    !arch_is_frameless(next, call, pc - top, quirk == QUIRK_V8_BUILTIN))
		return;
	caller->value[REGISTER_RETURN_ADDRESS] = sp;
	caller->value[REGISTER_SP] = sp + CALL_PUSH_SIZE;
	caller->value[REGISTER_FP] = callee->value[REGISTER_FP];
	caller->in_memory &= ~(1ULL << REGISTER_FP) | callee->in_memory;
}

// The frames by which C++ enters V8's code, to call or to construct, have one of two marks just
// below their frame record. On arm64 that record is not at their top.
SHARED_INLINE void quirk_leave_v8(struct stack_memory *memory, struct unwind_registers *caller)
{
	const uint64_t entry = 2, construct_entry = 4;
	uint64_t mark, record = caller->value[REGISTER_SP] - FRAME_RECORD_SIZE;
	if (stack_read(memory, record - sizeof(mark), &mark) &&
	    (mark == entry || mark == construct_entry))
		caller->value[REGISTER_SP] += V8_ENTRY_SAVES_SIZE;
}

// Go's signal handler fakes a call, to preempt or to panic. The "return address" is then the
// instruction that was about to run. On arm64 the real link register was pushed on the stack first.
SHARED_INLINE void quirk_undo_injection(struct unwind_registers *caller)
{
	caller->interrupted = true;
	if (CALL_PUSH_SIZE)
		return;
	caller->value[REGISTER_PC] = caller->value[REGISTER_RETURN_ADDRESS];
	caller->known |= 1ULL << REGISTER_PC;
	caller->in_memory |= (caller->in_memory >> REGISTER_RETURN_ADDRESS & 1) << REGISTER_PC;
	caller->value[REGISTER_RETURN_ADDRESS] = caller->value[REGISTER_SP];
	caller->in_memory |= 1ULL << REGISTER_RETURN_ADDRESS;
	caller->value[REGISTER_SP] += FRAME_RECORD_SIZE;
}

SHARED_INLINE void quirk_correct_caller(uint8_t quirk, const struct unwind_registers *callee,
					struct stack_memory *memory,
					struct unwind_registers *caller)
{
	if (quirk == QUIRK_INJECTED)
		quirk_undo_injection(caller);
	else if (V8_ENTRY_SAVES_SIZE != 0 && quirk == QUIRK_V8_BUILTIN)
		quirk_leave_v8(memory, caller);
	else if (quirk_trusts_frame_pointer(quirk))
		quirk_find_frameless(quirk, callee, memory, caller);
}
