// What the steps of the critical path were blocked in, by their processes' main threads. The others
// are often idle by design.
#pragma once

#include "analysis/critical_path.h"
#include "analysis/hot_spots.h"
#include "analysis/timeline.h"
#include "base/memory.h"

struct blocker {
	uint64_t blocked_ns;
	// The commonest, such as "read < fread < parse"; NULL if it never blocked.
	const char *reason;
};

struct blockers {
	struct blocker *steps; // one for each
	struct {
		uint64_t key;
		struct blocker value;
	} * processes; // map: over all the steps of each
	struct text_pool *texts;
};

// `waits` and `tree` are of the metric off-cpu, and `steps` is an array.
struct blockers blockers_find(const struct selection *selection, const struct path_step *steps,
			      const struct timeline *waits, const struct call_tree *tree);
void blockers_deinit(struct blockers *blockers);

static inline struct blocker blockers_of_process(const struct blockers *blockers, uint64_t id)
{
	__auto_type map = blockers->processes;
	return map ? hmget(map, id) : (struct blocker){ 0 };
}
