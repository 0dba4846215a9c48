// Calls two tiny functions over and over, so that uprobes on them take most of its time:
// probed MILLISECONDS
#include <stdlib.h>

#include "burn.h"

static volatile long count;

// The kernel has to single-step the first instruction of this one.
FRAME static void tiny_load(void)
{
	count++;
}

// On x86-64 this one begins with a push, which the kernel carries out itself.
FRAME static void tiny_push(void)
{
#ifdef __x86_64__
	__asm__ volatile("" ::: "rbx");
#else
	__asm__ volatile("" ::: "x19");
#endif
}

FRAME static void call_often(long milliseconds)
{
	FOR_MS(milliseconds, 100)
	{
		tiny_load();
		tiny_push();
	}
}

int main(int argc, char **argv)
{
	call_often(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
	NO_TAIL_CALL();
	return 0;
}
