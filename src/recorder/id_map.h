// A hash map from a 64-bit key to an id, for the lookups that every frame of every sample needs. A
// key is stored beside its id, so a lookup touches one cache line. base/map.h touches two, since
// its entries are apart from its index.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Zeroed, it is empty.
struct id_map {
	struct id_slot *slots;
	uint32_t count, bits; // there are 1 << bits slots
};

// Returns a pointer to the key's id, valid until the next call. If the id is 0, the key is new, and
// the caller must store one.
uint32_t *id_map_place(struct id_map *map, uint64_t key);

void id_map_clear(struct id_map *map);
