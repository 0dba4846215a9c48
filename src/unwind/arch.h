// What each architecture provides to the unwinder: mostly what its instructions mean, for code
// that has no CFI.
#pragma once

#include "unwind/code_path.h"

extern const uint16_t arch_elf_machine;

// The bits of a return address that may hold a pointer-authentication signature.
uint64_t arch_signature_bits(void);

#define MAX_INSTRUCTION_SIZE 15

enum flow {
	FLOW_NEXT,
	FLOW_BRANCH, // conditional: to the target, or to the next instruction
	FLOW_JUMP,
	FLOW_RETURN,
	FLOW_INDIRECT_JUMP, // perhaps a tail call
	FLOW_STOP, // a trap, or no instruction at all
};

struct instruction {
	enum flow flow;
	uint64_t target;
	unsigned extra_words; // how many an indirect jump may have pushed for its target
};

struct decoder;

struct decoder *arch_decoder_create(void);
void arch_decoder_destroy(struct decoder *decoder);

// Applies the instruction in `code` to `path`, and moves its offset past it.
struct instruction arch_execute(struct decoder *decoder, const uint8_t *code, size_t size,
				struct code_path *path);

// Does what a return does to the stack, and gives the address that it goes to.
struct symbolic arch_return(struct code_path *path);

// Simulates an epilogue that restores the stack from the frame pointer, up to the return. Returns
// false if the architecture cannot find the caller's stack pointer that way.
bool arch_leave_frame(struct code_path *path);

// Recognizes a few fixed sequences of code, such as the signal trampoline, and gives their rule.
bool arch_known_rule(const struct object *object, uint64_t file_offset, struct unwind_rule *ret);

// Whether a function could return to `file_offset`: a call precedes it, or a signal handler's
// trampoline is there.
bool arch_is_return_site(const struct object *object, uint64_t file_offset);

// Whether the call before `file_offset` is the first of a new thread, in musl, which has no CFI.
bool arch_is_thread_start(const struct object *object, uint64_t file_offset);

// Whether the code at `file_offset` is what glibc's makecontext() or Boost.Context has a fiber's
// first function return to.
bool arch_is_fiber_end(const struct object *object, uint64_t file_offset);
