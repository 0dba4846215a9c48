// What differs between the servers that take profiles.
#pragma once

#include "agent/shipment.h"

struct backend {
	const char *name, *path;
	const char *headers[3]; // ends with NULL

	// Gives the body of a request.
	struct ember_error *(*encode)(const struct profile *profile, struct series_array request,
				      struct byte_array *ret);

	// Whether an answer of success says that some of the request was refused. May be NULL.
	bool (*refused_some)(const uint8_t *answer, size_t size);
};

#define X(constant, name) extern const struct backend name##_backend;
BACKENDS(X)
#undef X
