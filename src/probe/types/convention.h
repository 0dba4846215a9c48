// Works out from a function's types alone which registers and stack slots hold its parameters at
// its first instruction, and its result at its return. The rules of each architecture's C ABI are
// in code/arch_*.c.
#pragma once

#include "probe/function.h"

// By Go's convention if the function is Go's, and otherwise by C's.
void convention_place(struct function *function);

// For each architecture's rules: the next value on the stack, where `*used` bytes are taken.
struct place convention_stack_slot(uint64_t *used, uint64_t size, uint64_t alignment);

// Adds a register to hold the eight bytes of a value from `offset` on, or what is left of them.
void convention_add_register(struct place *place, unsigned reg, uint64_t offset, uint64_t size);
