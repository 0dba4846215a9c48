// Built twice, with different names and frame sizes at the same addresses.
#include "burn.h"

#ifndef NAME
#define NAME first_library
#define FRAME_SIZE 200
#endif

static FRAME void NAME(long milliseconds)
{
	char frame[FRAME_SIZE];
	KEEP(frame);
	SPIN(milliseconds);
}

void enter(long milliseconds)
{
	NAME(milliseconds);
	NO_TAIL_CALL();
}
