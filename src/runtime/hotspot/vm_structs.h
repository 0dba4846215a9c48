// HotSpot describes its own structures for debuggers, in tables that libjvm exports: the offset and
// type of each field, the address of each static one, and the size of each type. See vmStructs.cpp.
#pragma once

#include "base/map.h"
#include "runtime/hotspot/layout.h"
#include "runtime/runtime.h"

struct vm_entry {
	const char *key; // "Type::field", or "Type"
	uint64_t place; // a field's offset or address
	uint64_t size;
};

struct vm_structs {
	TEXT_MAP(struct vm_entry) entries;
	const char *missing; // the first thing that was asked for and is not there
};

// Returns false if the tables are not filled in yet.
bool vm_structs_read(const struct runtime_image *image, const struct target *target,
		     struct vm_structs *ret);
void vm_structs_deinit(struct vm_structs *structs);

// `names` has alternatives with spaces between them, since fields move between versions. If the
// last is
// "-", it may be missing, and is then zero.
struct vm_entry vm_structs_find(struct vm_structs *structs, const char *names);
struct hotspot_field vm_structs_field(struct vm_structs *structs, const char *names);

// The value of a static field.
uint64_t vm_structs_static(struct vm_structs *structs, const struct target *target,
			   const char *names);
