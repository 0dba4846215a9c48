#include "analysis/waiting.h"

struct ember_error *waiting_load(struct reader *reader, const struct selection *selection,
				 struct path_step_array steps, struct waiting *ret)
{
	if (!metric_find_source(reader, WAITS_SOURCE_NAME))
		return NULL;
	struct selection of_waits = *selection;
	of_waits.metric = WAITS_SOURCE_NAME;
	TRY(selection_load_profile(&of_waits, reader, &ret->profile));
	TRY(timeline_load_samples(reader, &of_waits, ret->profile, &ret->timeline));
	ret->tree = call_tree_create(ret->profile);
	ret->blockers = blockers_find(selection, steps, ret->timeline, ret->tree);
	return NULL;
}

void waiting_deinit(struct waiting *waiting)
{
	blockers_deinit(&waiting->blockers);
	call_tree_destroy(waiting->tree);
	timeline_destroy(waiting->timeline);
	profile_destroy(waiting->profile);
}
