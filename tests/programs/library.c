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

#define JOINED(prefix, name) prefix##name
#define THROUGH(name) JOINED(through_, name)

static FRAME void THROUGH(NAME)(void (*function)(void))
{
	char frame[FRAME_SIZE];
	KEEP(frame);
	function();
	KEEP(frame);
}

void call_back(void (*function)(void))
{
	THROUGH(NAME)(function);
	NO_TAIL_CALL();
}
