// The input is a program with split DWARF, the word SPLIT, and then its .dwo file or its package.
#include "in_place.h"
#include "programs.h"

#define BETWEEN "SPLIT"

FUZZ_TARGET
{
	const uint8_t *between = memmem(input.at, size_of(input), BETWEEN, strlen(BETWEEN));
	if (!between)
		return;
	write_file("skeleton", cursor_split(&input, (size_t)(between - input.at)));
	cursor_split(&input, strlen(BETWEEN));
	write_file("split.dwo", input);
	write_file("skeleton.dwp", input);

	OWNED(object_release) struct object *object = NULL;
	ember_error_destroy(object_open("./skeleton", &object));
	if (object)
		read_lines(object);
	plan_probes("uprobe:./skeleton[*]");
}
