// Gives frames their functions' names at once, for live output such as that of `top` and `trace`.
// It finds them as the recorder does, through frame_place.h and file_names.h, but has no lines or
// inlined calls, since DWARF takes too long to read.
//
// The first frame in a file costs the reading of its symbols. Those of a few hundred files are
// kept.
#pragma once

#include "model/events.h"
#include "symbols/kernel.h"

struct namer;

// `kernel` may be NULL if no frame will be the kernel's. It must outlive the namer.
struct namer *namer_create(struct kernel_symbols *kernel);
void namer_destroy(struct namer *namer);

// Its texts are valid until the next call.
struct function_name {
	const char *function, *object;
	bool is_jit; // or interpreted
	bool is_named; // by a symbol or a runtime; otherwise the name is made up
};

// For adding up: all the instructions of a function get the same name, even if it has no symbol.
// Code that cannot be told apart into functions is named after its object.
struct function_name namer_user_function(struct namer *namer, const struct sample *sample,
					 uint64_t frame);
struct function_name namer_kernel_function(struct namer *namer, uint64_t instruction);
