// A priority queue of numbers, as a binary heap. A zeroed one is empty, and it is freed as an
// array.
#pragma once

#include "base/array.h"

struct heap_item {
	int64_t key;
	uint32_t value; // which also orders equal keys
};
DEFINE_ARRAY(heap, struct heap_item);

void heap_push(struct heap *heap, int64_t key, uint32_t value);

// For these two, it must not be empty.
struct heap_item heap_pop(struct heap *heap);

static inline struct heap_item heap_least(const struct heap *heap)
{
	return heap->items[0];
}
