// Turns DWARF's location of a parameter, at one instruction, into a place: registers, memory at an
// offset from one, or constants. What a plan could not fetch is left out of the place.
#pragma once

#include <elfutils/libdw.h>

#include "probe/code/code.h"

struct location_query {
	struct code *code;
	Dwarf_Die *function;
	uint64_t address;
	bool is_entry; // no instruction of the function has changed a register yet
	bool is_past_prologue;
};

// Whether DWARF places the parameter anywhere at all.
bool location_exists(Dwarf_Die *parameter);

// The place has no pieces unless they hold at that very address.
struct place location_find(const struct location_query *query, Dwarf_Die *parameter, uint64_t size);
