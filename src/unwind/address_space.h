// The executable mappings of a process, as far as its samples have shown them. They turn an address
// into an object and a file offset, for unwinding and for naming.
//
// The mappings come from the BPF programs, and nothing reports an munmap. A mapping stays until a
// newer one overlaps it.
#pragma once

#include "object/object.h"

struct mapping {
	uint64_t start, end;
	uint64_t file_offset; // of `start`
	struct object *object;
};

// Shared by a parent and its children until one of them maps something. NULL is an empty one.
struct address_space;

struct address_space *address_space_hold(struct address_space *space);
void address_space_release(struct address_space *space);

// Adds a mapping, in place of whatever it overlaps, and holds its object.
void address_space_add(struct address_space **space, struct mapping mapping);

// Whether adding the mapping would change nothing.
bool address_space_has(const struct address_space *space, struct mapping mapping);

// The result is valid until the space is changed.
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

static inline uint64_t mapping_file_offset(const struct mapping *mapping, uint64_t address)
{
	return address - mapping->start + mapping->file_offset;
}

// Gives NULL past the last. They are in the order of their addresses.
const struct mapping *address_space_at(const struct address_space *space, size_t index);
