// Memory for a tree of protobuf messages, which is freed all at once.
#pragma once

#include "base/memory.h"

static inline void *messages_allocate(struct pointer_array *allocations, size_t count, size_t size)
{
	array_push(allocations, memory_zeroed(count + !count, size));
	return array_last(allocations);
}

static inline void messages_free(struct pointer_array *allocations)
{
	array_each(allocation, *allocations)
		free(*allocation);
	array_free(allocations);
}

// `builder` has its memory in `allocations`.
#define NEW_MESSAGE(builder, initial)                                                             \
	({                                                                                        \
		__auto_type message = (initial);                                                  \
		(__typeof__(&message))memcpy(                                                     \
			messages_allocate(&(builder)->allocations, 1, sizeof(message)), &message, \
			sizeof(message));                                                         \
	})

// Adds to a repeated field, which protobuf-c keeps as a pointer and a count. Its room doubles
// whenever the count reaches a power of two. The owner frees the field.
#define MESSAGE_ADD(message, field, item)                                                          \
	do {                                                                                       \
		__typeof__(*(message)->field) added = (item);                                      \
		size_t count_before = (message)->n_##field++;                                      \
		if (!(count_before & (count_before - 1)))                                          \
			(message)->field = memory_resize((message)->field,                         \
							 (2 * count_before ?: 1) * sizeof(added)); \
		(message)->field[count_before] = added;                                            \
	} while (0)
