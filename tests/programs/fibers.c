// Burns CPU on a fiber, made in the way of the C library or of Boost.Context:
// fibers makecontext|boost MILLISECONDS
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "burn.h"

static long milliseconds;
static char stack[256 << 10] __attribute__((aligned(16)));

FRAME static void burn(void)
{
	SPIN(milliseconds);
}

FRAME static void on_fiber(void)
{
	burn();
	NO_TAIL_CALL();
}

// Jumps to the function on another stack. As in Boost, there are no unwind rules, and the function
// returns to instructions that end the process.
void start_like_boost(void (*function)(void), void *top);
__asm__(".text\n"
	".type start_like_boost, %function\n"
	"start_like_boost:\n"
#ifdef __x86_64__
	"	mov %rsi, %rsp\n"
	"	lea 1f(%rip), %rbp\n"
	"	mov %rdi, %rbx\n"
	"	push %rbp\n"
	"	jmp *%rbx\n"
	"1:	xorq %rdi, %rdi\n"
	"	call _exit@PLT\n"
	"	hlt\n"
#else
	"	mov sp, x1\n"
	"	adr x30, 1f\n"
	"	ret x0\n"
	"1:	mov x0, #0\n"
	"	bl _exit\n"
#endif
	".size start_like_boost, . - start_like_boost\n");

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	milliseconds = strtol(argv[2], NULL, 10);
	if (strcmp(argv[1], "boost") == 0)
		start_like_boost(on_fiber, stack + sizeof(stack));

	ucontext_t thread, fiber;
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &thread;
	makecontext(&fiber, on_fiber, 0);
	return swapcontext(&thread, &fiber);
}
