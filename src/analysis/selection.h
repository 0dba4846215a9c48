// Narrows a recording to some of its processes and part of its time.
#pragma once

#include <sys/types.h>

#include "analysis/process_tree.h"
#include "analysis/profile.h"
#include "base/array.h"
#include "recording/folder_reader.h"

// Zero selects everything. A process must meet each condition that is given.
struct selection {
	uint64_t process_id;
	uint64_t subtree_id;
	struct pid_array pids;
	const char *program;
	int64_t from_ns, to_ns;
	struct period period; // of the agent's folder
	const char *metric; // as metric_choose() takes it
	const char
		*thread; // narrows only samples, waits and exported calls; see struct sample_filter
	bool by_thread; // narrows nothing: profiles are to have their `thread_shares`

	const struct process_tree *tree; // set by selection_apply()
};

void selection_deinit(struct selection *selection);
// Whether it has all processes and all of the time. It may still choose among threads.
bool selection_is_everything(const struct selection *selection);
bool selection_cuts_time(const struct selection *selection);

// How it is narrowed, such as "thread 'worker' of #3 java from 1.000 s to 2.000 s"; NULL if it is
// not. Unless the selection is everything, it must have been applied. The caller frees the text.
char *selection_describe(const struct selection *selection);

// Sets `is_selected` in the tree, and clamps the time range to the recording.
struct ember_error *selection_apply(struct selection *selection, struct process_tree *tree);

// Loads the selected samples. Unless the selection is everything, it must have been applied.
struct ember_error *selection_load_profile(const struct selection *selection, struct reader *reader,
					   struct profile **ret);

struct sample_filter selection_filter(const struct selection *selection);

// Whether a sample is selected. The selection must have been applied.
bool selection_has_sample(const struct selection *selection, int64_t process_id,
			  const char *program, int64_t time_ns);

// How long it is from the start of the first selected process to the end of the last.
int64_t selection_span(const struct selection *selection, int64_t *ret_start_ns);
