#include "runtime/runtime.h"

static bool recognise(Elf *elf)
{
	(void)elf;
	return false;
}

const struct runtime php_runtime = { .name = "PHP", .recognise = recognise };
