// The user-space half of the support for an interpreter, which each file in this folder provides.
// It recognises the interpreter's ELF file, tells the BPF programs where that version keeps its
// data, and turns what they send into names and lines. The other half reads frames in the kernel:
// see bpf/script.h.
#pragma once

#include "bpf/script_records.h"
#include "object/elf.h"

struct runtime {
	// A dynamic symbol that only a file with this interpreter defines.
	const char *marker;

	// For such a file: if its version is known, fills in the layout's own part and its kind.
	void (*describe)(Elf *elf, struct runtime_layout *layout);

	// The line of a position in a function, or 0.
	int (*find_line)(const uint8_t *lines, size_t size, int first_line, uint32_t position);

	// What to call a function, in a text that the caller frees; or NULL to leave its frames
	// out.
	char *(*label)(const char *name, const char *file);
};

#define X(constant, name) extern const struct runtime name##_runtime;
RUNTIMES(X)
#undef X
