// What became of each step from one build to another.
//
// If the two ran in different folders, the old paths are read as if they were in the new one.
#pragma once

#include "analysis/builds/step_files.h"
#include "analysis/comparison.h"

struct list_changes {
	struct text_array added, removed, changed;
};

struct step_change {
	const char *label;
	const char *output; // the first that it leaves behind, or NULL
	uint32_t processes[SIDE_COUNT]; // 0 if the step is new, or gone
	uint64_t cpu_ns[SIDE_COUNT], memory_bytes[SIDE_COUNT]; // the second of its largest process
	struct list_changes options, inputs; // empty if it is new or gone
};

struct step_changes {
	ARRAY(struct step_change) all; // from the most grown to the most shrunk
	const char *directory; // where the new command ran
	bool is_uncertain;
	struct text_pool *texts;
};

struct step_changes *step_changes_find(struct step_files *const builds[SIDE_COUNT]);
void step_changes_destroy(struct step_changes *changes);
