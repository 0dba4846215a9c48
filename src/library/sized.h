// Copies a structure that the caller has filled, whichever version of emberline.h it was built
// with.
//
// Such a structure begins with its own size. An older program's is shorter, and the members that it
// lacks are taken as zero. A newer program's is longer, and is accepted if it leaves the members
// that this library does not know at zero.
#pragma once

#include <errno.h>
#include <string.h>

#include "base/error.h"

// Padding at the end could hold anything, and would be mistaken for a member that is added later.
#define ASSERT_ENDS_WITH(type, member)                                                       \
	_Static_assert(sizeof(type) == offsetof(type, member) + sizeof(((type *)0)->member), \
		       "a new member goes last, and must leave no padding at the end")

ASSERT_ENDS_WITH(struct ember_capture_options, after_ns);
ASSERT_ENDS_WITH(struct ember_callbacks, reserved);
ASSERT_ENDS_WITH(struct ember_reader_options, until_unix_ns);
ASSERT_ENDS_WITH(struct ember_selection, metric);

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
