// Replays a build with another number of jobs.
//
// The build is a graph of moments: the beginning and the end of each step, script and tool, and the
// points at which a script has waited for its children so far. An edge says that one moment comes
// at least some time after another. A step's cost is the edge from its beginning to its end, and a
// script's or tool's own work is on the edges to and from its children.
#pragma once

#include "analysis/builds/file_flow.h"

struct schedule;

// `scales` has a factor for the cost of each step.
struct schedule *schedule_create(const struct process_tree *tree, const struct steps *steps,
				 const struct file_flow *flow, const double *scales);
void schedule_destroy(struct schedule *schedule);
DEFINE_OWNED(struct schedule *, schedule_destroy)

#define JOBS_UNLIMITED 0

// How long the command would take. Jobs that are ready start in the order in which they did.
int64_t schedule_replay(struct schedule *schedule, uint32_t jobs);

struct chain_link {
	uint32_t step;
	uint32_t via; // the path of the file that it needed from the one before, or 0
	int64_t cost_ns; // its part of the chain
	size_t position; // in the chain
};
DEFINE_ARRAY(chain_link_array, struct chain_link);

// The steps that set the time of a replay with unlimited jobs, in order.
struct chain_link_array schedule_longest_chain(struct schedule *schedule);

// Whether the graph makes step `later` wait for the end of step `earlier`.
bool schedule_orders(struct schedule *schedule, uint32_t earlier, uint32_t later);
