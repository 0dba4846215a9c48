// The input is an ELF file that may hold CPython. It also serves as a position and a table of
// lines.
#include "fuzz.h"
#include "runtime/runtime.h"

FUZZ_TARGET
{
	OWNED(object_release) struct object *object = object_of(input);
	OWNED(elf_end) Elf *elf = elf_open(object->fd);
	struct runtime_layout layout = { 0 };
	if (elf && python_runtime.recognise(elf))
		python_runtime.describe(elf, &layout);

	uint32_t position = (uint32_t)cursor_unsigned(&input, sizeof(position));
	int first_line = (int)cursor_signed(&input, sizeof(first_line));
	assert(python_runtime.find_line(input.at, size_of(input), first_line, position) >= 0);
}
