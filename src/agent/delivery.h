// Sends the archive's intervals to one backend, in order, from a thread of its own.
//
// Its place in the archive is kept on the disk, so each interval is delivered or counted as
// dropped, across restarts too. A request that was under way when the agent was killed is sent
// again.
#pragma once

#include "agent/archive.h"

struct delivery_counts {
	const char *backend;
	uint64_t delivered, dropped, waiting; // intervals
	uint64_t failed_requests; // since the start
	uint64_t newly_dropped; // in this run
};

struct delivery;

// The arguments must outlive it.
struct ember_error *delivery_start(enum backend_kind kind, const struct agent_options *options,
				   const struct user *user, struct archive *archive,
				   struct delivery **ret);

// Tells it that the archive has another interval.
void delivery_wake(struct delivery *delivery);

// Lets it go on until nothing is left, a request fails, or the deadline.
void delivery_wind_down(struct delivery *delivery, int64_t deadline_ns);

// Waits for the thread to end, after delivery_wind_down().
void delivery_join(struct delivery *delivery);
void delivery_destroy(struct delivery *delivery);

struct delivery_counts delivery_counts(struct delivery *delivery);
