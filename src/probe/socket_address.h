// Socket addresses as people write them: 127.0.0.1:5432, [::1]:80, /run/x.sock or @abstract.
#pragma once

#include "probe/types/type.h"

// Whether it is one of the structures of socket addresses, in C or in the kernel.
bool type_is_socket_address(const struct type *type);

// Whether it points to one. glibc's connect() and bind() take a union of such pointers.
bool type_points_to_socket_address(const struct type *type);

// Takes what STEP_ADDRESS gave, and returns valid UTF-8 that the caller frees. Returns NULL if the
// bytes are too few, or of a family without a name.
char *socket_address_text(const void *bytes, size_t size);
