// Names frames as they come, from symbol tables alone, for output that cannot wait for DWARF.
#pragma once

#include "symbols/kernel.h"
#include "unwind/address_space.h"

struct namer;

// `kernel` may be NULL if no frame will be the kernel's. It must outlive the namer.
struct namer *namer_create(struct kernel_symbols *kernel);
void namer_destroy(struct namer *namer);

// Each gives a function's name, or "FILE+0xOFFSET", which is valid until the next call.
const char *namer_user(struct namer *namer, const struct address_space *space,
		       uint64_t instruction);
const char *namer_kernel(struct namer *namer, uint64_t instruction);
