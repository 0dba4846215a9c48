// Takes structures from a program that was built against any version of the header.
#pragma once

#include <errno.h>

#include "base/error.h"

_Static_assert(sizeof(struct ember_capture_options) ==
		       offsetof(struct ember_capture_options, prepare_context) + sizeof(void *),
	       "a new member goes last, and must leave no padding at the end");

// `given` begins with its own size, and may be NULL.
static inline struct ember_error *read_sized(const void *given, const char *type, void *ret,
					     size_t size)
{
	memset(ret, 0, size);
	if (!given)
		return NULL;
	size_t given_size = *(const size_t *)given;
	if (given_size < sizeof(given_size))
		return error_new(EINVAL, "set the size of a %s to sizeof(%s)", type, type);
	for (size_t i = size; i < given_size; i++)
		if (((const char *)given)[i])
			return error_new(ENOTSUP, "a member of %s is newer than libemberline %s",
					 type, ember_version());
	memcpy(ret, given, given_size < size ? given_size : size);
	return NULL;
}

#define READ_SIZED(type, given, ret) read_sized(given, #type, ret, sizeof(type))
