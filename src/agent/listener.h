// Serves the agent's metrics, its health and profiles on request, from threads of its own.
#pragma once

#include <stdio.h>

#include "base/error.h"

struct listener_source {
	void *context;
	void (*write_metrics)(void *context, FILE *out);
	bool (*is_healthy)(void *context);
	// Writes the next `duration_ns` in pprof's format. EBUSY means to try again later. It
	// ends early if the client closes its socket.
	struct ember_error *(*write_profile)(void *context, int64_t duration_ns, int socket,
					     FILE *out);
};

struct listener;

// `address` is HOST:PORT, or for loopback, :PORT or PORT.
struct ember_error *listener_start(const char *address, const struct listener_source *source,
				   struct listener **ret);

// Waits for the requests that are under way.
void listener_destroy(struct listener *listener);

// Such as http://127.0.0.1:9464.
const char *listener_url(const struct listener *listener);
