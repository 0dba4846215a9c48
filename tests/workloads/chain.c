// Does a fixed amount of arithmetic under a stack of exactly 32 frames: chain MILLIONS
#include <stdlib.h>

#include "../programs/burn.h"

// With glibc, main() is the fourth frame.
#define LEVELS 27

static FRAME void work(long turns)
{
	for (unsigned long value = 1; turns--;) {
		value = value * value + 1;
		__asm__ volatile("" : "+r"(value));
	}
}

static FRAME void descend(int levels, long turns)
{
	if (levels > 1)
		descend(levels - 1, turns);
	else
		work(turns);
	NO_TAIL_CALL();
}

int main(int argc, char **argv)
{
	descend(LEVELS, argc > 1 ? strtol(argv[1], NULL, 10) * 1000000 : 0);
	return 0;
}
