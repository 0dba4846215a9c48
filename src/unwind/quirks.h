// What a rule's offsets cannot say about a runtime's frames. A part of unwind/step.h.
#pragma once

// No generated function has a larger frame.
#define JIT_FRAME_SIZE_LIMIT (1 << 20)

SHARED_INLINE bool quirk_trusts_frame_pointer(uint8_t quirk)
{
	return quirk == QUIRK_JIT || quirk == QUIRK_V8_BUILTIN;
}

// Go calls C on the thread's stack. Its frame pointer may not lead back: arm64 drops it, and a call
// from C into Go can move the goroutine's stack. So Go notes how far below the top it was.
SHARED_INLINE enum walk_outcome quirk_find_goroutine(const struct unwind_rule *rule,
						     const struct unwind_registers *callee,
						     struct stack_memory *memory, uint64_t *cfa)
{
	uint64_t sp = callee->value[REGISTER_SP], goroutine, depth, bottom, top;
	// There is none if Go was on the thread's stack already.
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

// A leaf that has no frame, or not yet, would hide its caller from the frame pointer. Only the
// kernel can read the code that shows this, and it is the kernel that meets leaves.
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

// What looks like a return address is the instruction that was about to run. A link register has
// been put on the stack to make room for it.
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
	else if (quirk_trusts_frame_pointer(quirk))
		quirk_find_frameless(quirk, callee, memory, caller);
}
