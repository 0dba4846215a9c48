// Reads the arguments of a USDT probe, which its note gives as the compiler would write them for
// the assembler. Each is SIZE@OPERAND. A negative size means that it is signed, and an f a float:
//
//     -4@%eax   8@$5   8f@-16(%rbp)   -8@8(%rdx,%rax,8)   4@counter(%rip)   4@%fs:own@tpoff
//     -4@eax    8@5    8f@QWORD PTR [rbp-16]                                with -masm=intel
//     -4@x0     8@5    8f@[sp, 16]    -8@[x2, w1, sxtw 3]                   on arm64
//
// All of these are sums of numbers, symbols and up to two registers, so one reader serves.
#pragma once

#include "base/array.h"
#include "bpf/usdt.h"

struct usdt_argument {
	uint32_t size; // in bytes. If no register could hold it, the operand gives its address.
	bool is_signed, is_float;
	struct operand operand;
	const char *gap; // why it cannot be read, completing "it …"; or NULL
};
DEFINE_ARRAY(usdt_argument_array, struct usdt_argument);

struct operand_context {
	uint64_t address; // of the site, as it was linked
	// Gives a variable's address, or if it is thread-local, its distance from the thread
	// pointer.
	bool (*find_variable)(void *context, const char *name, uint64_t *ret);
	void *context;
};

// Gives at most USDT_ARGUMENT_LIMIT. One that makes no sense has a `gap`.
struct usdt_argument_array operands_read(const char *text, const struct operand_context *context);

static inline bool usdt_argument_is_word(const struct usdt_argument *argument)
{
	return argument->size <= sizeof(uint64_t) && !(argument->size & (argument->size - 1));
}
