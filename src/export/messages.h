// Memory for a tree of protobuf messages, which is freed all at once.
#pragma once

#include "base/memory.h"

// `allocations` points to an array.
static inline void *messages_allocate(void ***allocations, size_t count, size_t size)
{
	arrput(*allocations, memory_zeroed(count + !count, size));
	return arrlast(*allocations);
}

static inline void messages_free(void ***allocations)
{
	array_each(allocation, *allocations)
		free(*allocation);
	arrfree(*allocations);
}

// `builder` has such an array as its `allocations`.
#define NEW_MESSAGE(builder, initial)                                                             \
	({                                                                                        \
		__auto_type message = (initial);                                                  \
		(__typeof__(&message))memcpy(                                                     \
			messages_allocate(&(builder)->allocations, 1, sizeof(message)), &message, \
			sizeof(message));                                                         \
	})
