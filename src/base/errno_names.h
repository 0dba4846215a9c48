// The names of errno values, including those that the kernel shows only to tracers.
#pragma once

// Gives NULL for a number without a name.
const char *errno_name(int number);

// Gives 0 for anything that is no such name, in whatever letter case.
int errno_number(const char *name);
