// The most memory that processes had in use at once.
//
// Their own memory is added up. Pages of files, such as a compiler's code, are shared, so only one
// process's are counted. A fork shares its parent's memory too, and adds only what it has beyond
// it.
#pragma once

#include "analysis/selection.h"

struct memory_change {
	int64_t time_ns;
	int64_t growth; // of the process's own memory
	int64_t shared_bytes; // that it has now besides
	uint32_t process;
};

struct memory_use {
	ARRAY(struct memory_change)
	changes; // in time order; none unless only commands were recorded
	// The recording has no readings, so each process is taken to have had its peak all its
	// life.
	bool is_estimate;
};

struct ember_error *memory_use_load(struct reader *reader, const struct process_tree *tree,
				    struct memory_use *ret);
void memory_use_deinit(struct memory_use *use);

struct memory_peak {
	int64_t bytes, time_ns;
	struct u32_array processes; // that had memory then, those with the most first
};

struct memory_peak memory_peak_find(const struct memory_use *use,
				    const struct selection *selection);
void memory_peak_deinit(struct memory_peak *peak);

// From `time_ns` until the next level, so much memory was in use.
struct memory_level {
	int64_t time_ns, bytes;
};
DEFINE_ARRAY(memory_level_array, struct memory_level);

// The selection's memory over time, whose highest level is its `peak`. Times only rise. If there
// would be more than `limit` levels, each short stretch of time keeps its highest, lowest and last.
struct memory_level_array memory_levels_find(const struct memory_use *use,
					     const struct selection *selection,
					     const struct memory_peak *peak, size_t limit);

// The peak of each group of processes, with the groups below it. `parents` has each group's, and
// group 0 stands for none. The caller frees the result.
int64_t *memory_peaks_of_groups(const struct memory_use *use, const uint32_t *group_of_process,
				struct u32_array parents);
