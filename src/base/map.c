#include "base/map.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"

#define FIRST_SLOT_COUNT 8

// The index is a table of these, searched from the hash onwards up to the first free one.
struct map_slot {
	uint32_t hash;
	uint32_t number; // one more than the entry's position, or 0 if the slot is free
};

uint64_t text_hash(const char *text)
{
	return XXH3_64bits(text, strlen(text));
}

static const char *text_of(const void *key)
{
	return *(const char *const *)key;
}

static uint32_t hash_of(const struct any_map *map, struct map_shape shape, const void *key)
{
	uint64_t seed = map->index.seed;
	if (shape.has_text_keys)
		return (uint32_t)XXH3_64bits_withSeed(text_of(key), strlen(text_of(key)), seed);
	// Most keys are of this size, and a constant makes the hash a few instructions.
	return (uint32_t)(shape.key_size == sizeof(uint64_t)
				  ? XXH3_64bits_withSeed(key, sizeof(uint64_t), seed)
				  : XXH3_64bits_withSeed(key, shape.key_size, seed));
}

static bool are_equal(struct map_shape shape, const void *a, const void *b)
{
	if (shape.has_text_keys)
		return strcmp(text_of(a), text_of(b)) == 0;
	return shape.key_size == sizeof(uint64_t) ? memcmp(a, b, sizeof(uint64_t)) == 0
						  : memcmp(a, b, shape.key_size) == 0;
}

static char *entry_of(const struct any_map *map, struct map_shape shape, size_t number)
{
	return map->entries.items + (number - 1) * shape.entry_size;
}

// Gives the key's slot, or the free one that it would take.
static struct map_slot *find_slot(const struct any_map *map, struct map_shape shape,
				  const void *key, uint32_t hash)
{
	size_t mask = map->index.slot_count - 1;
	for (size_t at = hash;; at++) {
		struct map_slot *slot = &map->index.slots[at & mask];
		if (!slot->number || (slot->hash == hash &&
				      are_equal(shape, key, entry_of(map, shape, slot->number))))
			return slot;
	}
}

static size_t number_of(const struct any_map *map, struct map_shape shape, const void *key)
{
	return map->entries.count ? find_slot(map, shape, key, hash_of(map, shape, key))->number
				  : 0;
}

ptrdiff_t any_map_position(const struct any_map *map, struct map_shape shape, const void *key)
{
	return (ptrdiff_t)number_of(map, shape, key) - 1;
}

void *any_map_find(const struct any_map *map, struct map_shape shape, const void *key,
		   void *otherwise)
{
	size_t number = number_of(map, shape, key);
	return number ? entry_of(map, shape, number) : otherwise;
}

static void grow(struct map_index *index)
{
	OWNED(free) struct map_slot *old = index->slots;
	size_t old_count = index->slot_count;
	if (old_count > UINT32_MAX)
		abort();
	index->slot_count = old_count ? 2 * old_count : FIRST_SLOT_COUNT;
	index->slots = memory_zeroed(index->slot_count, sizeof(*old));
	// Keys come from files that anyone may have made. An address differs from run to run, so
	// they cannot be chosen to collide.
	index->seed = index->seed ?: (uintptr_t)index->slots;

	size_t mask = index->slot_count - 1;
	for (size_t i = 0; i < old_count; i++) {
		size_t at = old[i].hash;
		while (old[i].number && index->slots[at & mask].number)
			at++;
		if (old[i].number)
			index->slots[at & mask] = old[i];
	}
}

void *any_map_obtain(struct any_map *map, struct map_shape shape, const void *key)
{
	if (map->entries.count >= map->index.slot_count / 4 * 3)
		grow(&map->index);
	uint32_t hash = hash_of(map, shape, key);
	struct map_slot *slot = find_slot(map, shape, key, hash);
	if (slot->number)
		return entry_of(map, shape, slot->number);

	void *entry =
		memset(any_array_extend(&map->entries, shape.entry_size, 1), 0, shape.entry_size);
	*slot = (struct map_slot){ hash, (uint32_t)map->entries.count };
	if (shape.has_text_keys)
		*(char **)entry = string_copy(text_of(key));
	else
		memcpy(entry, key, shape.key_size);
	return entry;
}

size_t any_map_intern(struct any_map *map, struct map_shape shape, const void *key)
{
	const char *entry = any_map_obtain(map, shape, key);
	return (size_t)(entry - map->entries.items) / shape.entry_size;
}

void *any_map_put(struct any_map *map, struct map_shape shape, const void *entry)
{
	char *place = any_map_obtain(map, shape, entry);
	memcpy(place + shape.key_size, (const char *)entry + shape.key_size,
	       shape.entry_size - shape.key_size);
	return place;
}

// Each later slot of the run moves back into the gap, unless that would put it before its hash.
static void free_slot(struct map_index *index, size_t gap)
{
	size_t mask = index->slot_count - 1;
	for (size_t at = (gap + 1) & mask; index->slots[at].number; at = (at + 1) & mask) {
		if (((at - index->slots[at].hash) & mask) >= ((at - gap) & mask)) {
			index->slots[gap] = index->slots[at];
			gap = at;
		}
	}
	index->slots[gap] = (struct map_slot){ 0 };
}

void any_map_remove(struct any_map *map, struct map_shape shape, const void *key)
{
	if (!map->entries.count)
		return;
	struct map_slot *slot = find_slot(map, shape, key, hash_of(map, shape, key));
	uint32_t number = slot->number;
	if (!number)
		return;

	const char *last = entry_of(map, shape, map->entries.count);
	find_slot(map, shape, last, hash_of(map, shape, last))->number = number;
	free_slot(&map->index, (size_t)(slot - map->index.slots));
	if (shape.has_text_keys)
		free(*(char **)entry_of(map, shape, number));
	any_array_swap_remove(&map->entries, shape.entry_size, number - 1);
}

void any_map_free(struct any_map *map, struct map_shape shape)
{
	for (size_t number = 1; shape.has_text_keys && number <= map->entries.count; number++)
		free(*(char **)entry_of(map, shape, number));
	any_array_free(&map->entries);
	free(map->index.slots);
	map->index = (struct map_index){ 0 };
}
