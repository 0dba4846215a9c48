#include "base/heap.h"

#include <stdbool.h>

static bool is_before(struct heap_item a, struct heap_item b)
{
	return a.key != b.key ? a.key < b.key : a.value < b.value;
}

void heap_push(struct heap *heap, int64_t key, uint32_t value)
{
	struct heap_item item = { key, value };
	size_t at = heap->count;
	array_push(heap, item);
	for (; at && is_before(item, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
		heap->items[at] = heap->items[(at - 1) / 2];
	heap->items[at] = item;
}

struct heap_item heap_pop(struct heap *heap)
{
	struct heap_item least = heap->items[0], last = array_pop(heap);
	size_t at = 0;
	for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
		child += child + 1 < heap->count &&
			 is_before(heap->items[child + 1], heap->items[child]);
		if (!is_before(heap->items[child], last))
			break;
		heap->items[at] = heap->items[child];
	}
	heap->items[at] = last;
	return least;
}
