// A map from 64 bits to an id, for the lookups that every frame of every sample needs. A key lies
// beside its id, so a lookup touches one line of memory; base/map.h touches two, since its
// entries are apart from its index.
#pragma once

#include <stddef.h>
#include <stdint.h>

// Zeroed, it is empty.
struct id_map {
	struct id_slot *slots;
	uint32_t count, bits; // there are 1 << bits slots
};

// Gives the place of the key's id, until the next call. If that is 0, the key is new, and the
// caller must put an id there.
uint32_t *id_map_place(struct id_map *map, uint64_t key);

void id_map_clear(struct id_map *map);
