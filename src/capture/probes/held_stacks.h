// The user stacks of calls that have not been reported yet, each under the id that its call
// carries.
//
// A stack is sent when its call begins, and the call itself perhaps much later. If the call's
// record is lost, nobody comes for the stack, so when there are too many the oldest are dropped.
#pragma once

#include "base/map.h"
#include "model/events.h"

struct held_stack {
	uint64_t key; // its id, which says nothing of its age, since each lane counts for itself
	uint64_t arrival;
	struct address_space *space;
	ARRAY(uint64_t) frames;
	enum walk_outcome outcome;
};

struct held_stacks {
	size_t awaited_limit; // how many can still be wanted; twice as many are kept
	MAP(struct held_stack) by_id;
	uint64_t arrivals;
};

void held_stacks_deinit(struct held_stacks *stacks);

void held_stacks_add(struct held_stacks *stacks, uint64_t id, const struct sample *sample);

// The result, which may be NULL, is valid until a stack is added or dropped.
const struct held_stack *held_stacks_find(struct held_stacks *stacks, uint64_t id);
void held_stacks_drop(struct held_stacks *stacks, uint64_t id);
