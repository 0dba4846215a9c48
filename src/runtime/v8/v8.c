#include "runtime/runtime.h"

static bool recognise(Elf *elf)
{
	(void)elf;
	return false;
}

const struct runtime v8_runtime = { .name = "V8", .recognise = recognise };
