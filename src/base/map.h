// Hash maps. A zeroed one is empty.
//
//	MAP(PAIR(pid_t, int)) children = { 0 };
//	map_obtain(&children, parent)->value++;
//	map_each(entry, children)
//		printf("%d has %d\n", entry->key, entry->value);
//	map_free(&children);
//
// An entry is any structure whose first member is `key`. The entries are in `items`, in the order
// that they were added, until one is removed and the last takes its place. So a position can serve
// as a number for a key, and no output depends on the hash. Adding or removing may move them.
//
// MAP compares the bytes of keys, so a structure that is a key must have no padding, and a pointer
// stands for its address. TEXT_MAP compares strings, and keeps its own copy of each.
//
// A lookup changes nothing, and maps share no state. Each macro evaluates its arguments once.
#pragma once

#include <stdbool.h>

#include "base/array.h"

struct map_index {
	struct map_slot *slots;
	size_t slot_count; // a power of two, or 0
	uint64_t seed;
};

// The last member takes no room. Its type tells the macros how to compare keys.
#define MAP_STRUCT(name, entry, has_text_keys)       \
	struct name {                                \
		__typeof__(entry) *items;            \
		size_t count, room;                  \
		struct map_index index;              \
		char key_kind[0][1 + has_text_keys]; \
	}
#define DEFINE_MAP(name, entry) MAP_STRUCT(name, entry, false)
#define DEFINE_TEXT_MAP(name, entry) MAP_STRUCT(name, entry, true)
#define MAP(entry) DEFINE_MAP(, entry)
#define TEXT_MAP(entry) DEFINE_TEXT_MAP(, entry)

#define PAIR(key_type, value_type)            \
	struct {                              \
		__typeof__(key_type) key;     \
		__typeof__(value_type) value; \
	}

// What the functions behind the macros take any map for.
struct __attribute__((may_alias)) any_map {
	struct any_array entries;
	struct map_index index;
};

struct map_shape {
	uint32_t entry_size, key_size;
	bool has_text_keys;
};

ptrdiff_t any_map_position(const struct any_map *map, struct map_shape shape, const void *key);
// Gives the entry, or `otherwise`.
void *any_map_find(const struct any_map *map, struct map_shape shape, const void *key,
		   void *otherwise);
void *any_map_obtain(struct any_map *map, struct map_shape shape, const void *key);
size_t any_map_intern(struct any_map *map, struct map_shape shape, const void *key);
void *any_map_put(struct any_map *map, struct map_shape shape, const void *entry);
void any_map_remove(struct any_map *map, struct map_shape shape, const void *key);
void any_map_free(struct any_map *map, struct map_shape shape);

#define ANY_MAP(map)                                                                   \
	(struct any_map *)(map),                                                       \
		((struct map_shape){ sizeof(*(map)->items), sizeof((map)->items->key), \
				     sizeof((map)->key_kind[0]) - 1 })
#define MAP_KEY(map, wanted) ((__typeof__((map)->items->key)[1]){ wanted })

// These give -1, NULL, or zeroes for a key that is missing.
#define map_position(map, wanted) any_map_position(ANY_MAP(map), MAP_KEY(map, wanted))
#define map_find(map, wanted) \
	((ITEM_TYPE(map) *)any_map_find(ANY_MAP(map), MAP_KEY(map, wanted), NULL))
#define map_entry(map, wanted)                                                     \
	(*(const ITEM_TYPE(map) *)any_map_find(ANY_MAP(map), MAP_KEY(map, wanted), \
					       (ITEM_TYPE(map)[1]){}))
#define map_get(map, wanted) (map_entry(map, wanted).value)
#define map_has(map, wanted) (map_position(map, wanted) >= 0)

// Gives the key's entry. If that is new, the rest of it is zero.
#define map_obtain(map, wanted) \
	((ITEM_TYPE(map) *)any_map_obtain(ANY_MAP(map), MAP_KEY(map, wanted)))

// Gives the position of that entry, which numbers the keys in the order that they came.
#define map_intern(map, wanted) any_map_intern(ANY_MAP(map), MAP_KEY(map, wanted))

// These add an entry, or replace the one with its key. map_put() gives its place.
#define map_put(map, ...) \
	((ITEM_TYPE(map) *)any_map_put(ANY_MAP(map), (ITEM_TYPE(map)[1]){ __VA_ARGS__ }))
#define map_set(map, new_key, ...) \
	((void)any_map_put(ANY_MAP(map), &(ITEM_TYPE(map)){ .key = new_key, .value = __VA_ARGS__ }))

#define map_remove(map, wanted) any_map_remove(ANY_MAP(map), MAP_KEY(map, wanted))
// Leaves it empty and usable.
#define map_free(map) any_map_free(ANY_MAP(map))
#define map_each array_each

// The same for equal texts in any run.
uint64_t text_hash(const char *text);
