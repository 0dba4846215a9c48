// Asks the kernel which of its functions an address is in.
//
// Reading /proc/kallsyms makes the kernel print all of its symbols, which takes a twentieth of a
// second, though a profile needs only a few hundred. Since Linux 5.13, a BPF program can have it
// print just one, in a few microseconds.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kernel_function {
	uint64_t start, size;
	const char *name;
	const char *module; // or NULL
};

struct kernel_lookup;

// Returns NULL if the kernel is too old, or we may not load the program.
struct kernel_lookup *kernel_lookup_create(void);
void kernel_lookup_destroy(struct kernel_lookup *lookup);

// The strings are valid until the next call.
bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address,
			struct kernel_function *ret);
