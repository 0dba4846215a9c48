// What differs between the servers that take profiles.
#pragma once

#include "agent/shipment.h"

enum answer_kind {
	ANSWER_TAKEN,
	ANSWER_NOT_NOW,
	ANSWER_SERVER_ERROR, // which may or may not pass
	ANSWER_REFUSED,
};

struct backend {
	const char *name, *path;
	const char *headers[3]; // ends with NULL

	// Gives the body of a request.
	struct ember_error *(*encode)(const struct request *request, struct byte_array *ret);

	// What a status means, if it is not one of success.
	enum answer_kind (*judge_failure)(long status);

	// Whether an answer of success says that some of the request was refused. May be NULL.
	bool (*refused_some)(const uint8_t *answer, size_t size);
};

#define X(constant, name) extern const struct backend name##_backend;
BACKENDS(X)
#undef X
