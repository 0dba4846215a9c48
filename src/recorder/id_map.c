#include "recorder/id_map.h"

#include "base/memory.h"

#define FIRST_BITS 4

struct __attribute__((packed, aligned(4))) id_slot {
	uint64_t key;
	uint32_t id; // 0 if the slot is free
};

static struct id_slot *find(const struct id_map *map, uint64_t key)
{
	const uint64_t golden = 0x9e3779b97f4a7c15;
	uint64_t mixed = key * golden, last = (UINT64_C(1) << map->bits) - 1;
	uint64_t index = (mixed ^ mixed >> 32) * golden >> (64 - map->bits);
	while (map->slots[index].id && map->slots[index].key != key)
		index = (index + 1) & last;
	return &map->slots[index];
}

static void grow(struct id_map *map)
{
	OWNED(free) struct id_slot *old = map->slots;
	size_t old_size = old ? (size_t)1 << map->bits : 0;
	map->bits = old ? map->bits + 1 : FIRST_BITS;
	map->slots = memory_zeroed((size_t)1 << map->bits, sizeof(*old));
	for (size_t i = 0; i < old_size; i++)
		if (old[i].id)
			*find(map, old[i].key) = old[i];
}

uint32_t *id_map_place(struct id_map *map, uint64_t key)
{
	if (map->count >= (UINT64_C(1) << map->bits) / 4 * 3)
		grow(map);
	struct id_slot *slot = find(map, key);
	if (!slot->id) {
		slot->key = key;
		map->count++;
	}
	return &slot->id;
}

void id_map_clear(struct id_map *map)
{
	free(map->slots);
	*map = (struct id_map){ 0 };
}
