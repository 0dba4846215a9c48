#include "export/export.h"

#include <errno.h>
#include <strings.h>

#include "analysis/threads/thread_table.h"
#include "base/memory.h"

static const struct export_format formats[] = {
#define X(name, traits, ...) { #name, export_##name, traits, { __VA_ARGS__ } },
	EXPORT_FORMATS(X)
#undef X
};

#define X(name, ...) "|" #name
const char *const export_format_names = &EXPORT_FORMATS(X)[1];
#undef X

const struct export_format *export_format_named(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (strcasecmp(name, formats[i].name) == 0)
			return &formats[i];
	return NULL;
}

const struct export_format *export_format_of_path(const char *path)
{
	size_t length = strlen(path);
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		for (const char *const *end = formats[i].extensions; *end; end++)
			if (length >= strlen(*end) &&
			    strcasecmp(path + length - strlen(*end), *end) == 0)
				return &formats[i];
	return NULL;
}

struct ember_error *export_input_load(const char *path, struct selection *selection,
				      enum export_depth depth, struct export_input *ret)
{
	ret->selection = selection;
	TRY(recording_open(path, selection->period, &ret->reader));
	if (ret->first_waits)
		TRY(metric_choose(ret->reader, ret->first_waits, &(struct metric){ 0 }));
	if (depth >= EXPORT_PROCESSES || !selection_is_everything(selection) || selection->thread) {
		TRY(process_tree_load(ret->reader, &ret->processes));
		TRY(selection_apply(selection, ret->processes));
		TRY(thread_choice_check(ret->reader, selection));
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
