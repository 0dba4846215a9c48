#include "runtime/runtime.h"

static bool recognise(Elf *elf)
{
	(void)elf;
	return false;
}

const struct runtime ruby_runtime = { .name = "Ruby", .recognise = recognise };
