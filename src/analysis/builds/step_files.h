// A build's steps, each with the files that it read and those that it left behind. Left out are a
// step's own temporary files, and logs, locks and caches.
#pragma once

#include "analysis/builds/file_history.h"

struct step_input {
	uint32_t path;
	uint32_t maker; // the step, script or tool that had written it, or 0
	uint32_t order; // of the read, among all
};
DEFINE_ARRAY(step_input_array, struct step_input);

struct files_of_step {
	struct step_input_array inputs; // in the order in which it read them
	struct u32_array outputs; // paths
	// Earlier states of its outputs, from the latest: ranlib edits the archive that ar made.
	struct step_input_array edited;
};

// One for each step. It also gives a maker to the paths that were written under another name.
struct files_of_step *files_of_steps_find(struct file_history *history);
void files_of_steps_free(struct files_of_step *of_step, size_t step_count);

struct step_files {
	const struct process_tree *tree;
	const char *directory; // where the command ran
	bool is_uncertain; // accesses or processes were lost
	struct access_log log;
	struct steps steps;
	struct file_history history;
	struct files_of_step *of_step;
};

// Gives NULL unless the recording has the whole of a command, with its files.
struct ember_error *step_files_load(struct reader *reader, const struct process_tree *tree,
				    struct step_files **ret);
void step_files_destroy(struct step_files *files);
DEFINE_OWNED(struct step_files *, step_files_destroy)

// A file as it was last read.
static inline struct file_version step_files_version(const struct step_files *files, uint32_t path)
{
	return files->log.versions.items[files->history.paths[path].read_version];
}
