#include "export/export.h"

struct ember_error *export_input_load(const char *path, struct selection *selection,
				      enum export_depth depth, struct export_input *ret)
{
	ret->selection = selection;
	TRY(reader_open(path, &ret->reader));
	if (depth >= EXPORT_PROCESSES || !selection_is_everything(selection)) {
		TRY(process_tree_load(ret->reader, &ret->processes));
		TRY(selection_apply(selection, ret->processes));
	}
	TRY(selection_load_profile(selection, ret->reader, &ret->profile));
	return depth == EXPORT_TIMELINE
		       ? timeline_load(ret->reader, selection, ret->profile, &ret->timeline)
		       : NULL;
}

void export_input_deinit(struct export_input *input)
{
	timeline_destroy(input->timeline);
	profile_destroy(input->profile);
	process_tree_destroy(input->processes);
	reader_close(input->reader);
}
