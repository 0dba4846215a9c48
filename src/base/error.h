// Errors: a function that can fail returns NULL or an error that its caller owns.
#pragma once

#include "base/cleanup.h"
#include "emberline.h"

#define ERROR_FORMAT(index) __attribute__((format(printf, index, (index) + 1), returns_nonnull))

// An error whose message says everything. `code` is an errno value.
struct ember_error *error_new(int code, const char *format, ...) ERROR_FORMAT(2);

// An error that reads "MESSAGE: text of errno".
struct ember_error *error_errno(const char *format, ...) ERROR_FORMAT(1);

// Consumes `cause` and returns an error that reads "MESSAGE: message of cause".
struct ember_error *error_wrap(struct ember_error *cause, const char *format, ...) ERROR_FORMAT(2);

// Returns from the calling function if `call` fails.
#define TRY(call)                                   \
	do {                                        \
		struct ember_error *tried = (call); \
		if (tried)                          \
			return tried;               \
	} while (0)

DEFINE_OWNED(struct ember_error *, ember_error_destroy)
