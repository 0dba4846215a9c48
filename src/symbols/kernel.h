// Names addresses in the running kernel, its modules and BPF programs.
//
// It asks the kernel for each function, or failing that reads all of /proc/kallsyms. It is also
// told of code that the kernel generates. A location is an offset in the kernel or a module, so it
// does not depend on where that was loaded.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"

struct kernel_location {
	const char *part; // "[kernel]", "[bpf]", or a module's name in brackets
	const char *build_id; // or NULL
	const char *problem; // why there are no names, or NULL
	uint64_t offset; // from the start of that part's code
	const char *function; // or NULL
};

struct kernel_symbol {
	uint64_t address; // 0 where addresses are hidden
	const char *name;
	const char *module; // or NULL
	bool is_generated;
};

// Visits the symbol of each piece of code.
void kernel_symbols_each(void (*visit)(void *context, const struct kernel_symbol *symbol),
			 void *context);

struct kernel_symbols;

// If the whole list will be needed, a thread begins to read it now.
struct kernel_symbols *kernel_symbols_create(void);
void kernel_symbols_destroy(struct kernel_symbols *symbols);

// Tells of code that the kernel has just generated, or with a size of 0, freed.
void kernel_symbols_add(struct kernel_symbols *symbols, uint64_t address, uint32_t size,
			const char *name);

// Call this often. Once a module has been loaded or unloaded, an address may mean other code. Then
// this forgets all names and returns true, and the caller should do the same.
bool kernel_symbols_check_modules(struct kernel_symbols *symbols);

// Says that the address will be looked up later, when its code may have been unloaded. This is
// quick.
void kernel_symbols_expect(struct kernel_symbols *symbols, uint64_t address);

// The strings are valid until the next call.
struct kernel_location kernel_symbols_find(struct kernel_symbols *symbols, uint64_t address);

// The address of a place as the kernel prints it, such as "do_select+0x78b/0x830"; or 0.
uint64_t kernel_symbols_parse(struct kernel_symbols *symbols, const char *place);

// Picks, from a stack that a probe took, the frames that would be there without probes. Writes
// their indexes, the leaf first, and returns how many there are. A second frame of 0 means that the
// first is the probed function, and that the stack as it was taken follows.
uint32_t kernel_symbols_pick_frames(struct kernel_symbols *symbols, const uint64_t *frames,
				    uint32_t depth, uint32_t *ret_indexes);
