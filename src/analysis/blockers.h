// Says where the processes on the critical path were blocked. For each step of the path, and each
// process, it adds up the waits that overlap it and picks the call path with the most time. Only
// main threads count, since other threads are often idle by design.
#pragma once

#include "analysis/critical_path.h"
#include "analysis/hot_spots.h"
#include "analysis/timeline.h"
#include "base/memory.h"

struct blocker {
	uint64_t blocked_ns;
	// The call path with the most blocked time, such as "read < fread < parse"; NULL if it
	// never blocked.
	const char *reason;
};

struct blockers {
	struct blocker *steps; // one for each step of the path
	MAP(PAIR(uint64_t, struct blocker)) processes; // by process id, over all its steps
	struct text_pool *texts;
};

// `waits` and `tree` must be built from the off-cpu metric.
struct blockers blockers_find(const struct selection *selection, struct path_step_array steps,
			      const struct timeline *waits, const struct call_tree *tree);
void blockers_deinit(struct blockers *blockers);

static inline struct blocker blockers_of_process(const struct blockers *blockers, uint64_t id)
{
	return map_get(&blockers->processes, id);
}
