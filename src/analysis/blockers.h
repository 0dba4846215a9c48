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
	MAP(PAIR(uint64_t, struct blocker)) processes; // over all the steps of each
	struct text_pool *texts;
};

// `waits` and `tree` are of the metric off-cpu, and
struct blockers blockers_find(const struct selection *selection, struct path_step_array steps,
			      const struct timeline *waits, const struct call_tree *tree);
void blockers_deinit(struct blockers *blockers);

static inline struct blocker blockers_of_process(const struct blockers *blockers, uint64_t id)
{
	return map_get(&blockers->processes, id);
}
