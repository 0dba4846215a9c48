// Posts requests to one backend over HTTP, with libcurl. It sorts each answer into accepted, worth
// trying again, or refused for good. Retrying is up to the caller.
#pragma once

#include "agent/backend.h"
#include "base/array.h"

struct answer {
	enum answer_kind kind;
	int64_t retry_after_ns; // or 0
	char reason[400]; // unless it was taken. It has neither the URL nor the token.
};

struct client;

// A request is given up as soon as `is_cancelled` returns true.
struct ember_error *client_create(const struct backend *backend, const char *base_url,
				  const struct agent_options *options,
				  bool (*is_cancelled)(void *context), void *context,
				  struct client **ret);
void client_destroy(struct client *client);

struct answer client_post(struct client *client, struct byte_array body);
