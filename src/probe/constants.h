// The names of the flags and other constants that common system calls take, such as O_CREAT and
// SIGTERM. Text shows them, and conditions accept them.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

// A word has this constant if its bits under `mask` are `value`. A flag is its own mask.
struct constant {
	const char *name; // NULL ends a list
	uint64_t value, mask;
};

// The list for a parameter of a system call, or NULL.
const struct constant *constants_of(const char *call, const char *parameter);

// Writes "O_WRONLY|O_CREAT", with any bits that are left in hexadecimal. If nothing in the word has
// a name, writes nothing and returns false.
bool constants_write(const struct constant *list, uint64_t word, FILE *out);

// Reads such names, in either case. `list` may be NULL.
bool constants_parse(const struct constant *list, const char *text, uint64_t *ret);

// "AF_INET", or NULL.
const char *address_family_name(unsigned family);
