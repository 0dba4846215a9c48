// Tells from a file whether it holds CPython, and which build of it.
#pragma once

#include "runtime/runtime.h"

#define PYTHON_NEWEST_MINOR_VERSION 15

bool python_recognise(Elf *elf);
void python_describe(Elf *elf, struct runtime_layout *ret);

// The 12 of 3.12, from a process's memory. Gives 0 before 3.11, or if the file lacks the symbols.
unsigned python_minor_version(const struct runtime_image *image, const struct target *target);
