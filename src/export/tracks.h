// The processes and threads that a timeline viewer shows, and what each thread did.
#pragma once

#include "base/array.h"
#include "export/export.h"

// Viewers take equal PIDs or TIDs for one task, so `reuses` counts the earlier tasks that had the
// same number.
struct task_id {
	uint32_t number, reuses;
};

// Its texts are printable, and equal ones have one address.
struct process_track {
	uint32_t id; // in the tree; 0 holds the calls of unknown threads
	struct task_id pid;
	const char *label, *command, *directory, *status;
	int64_t start_ns, end_ns; // clamped to the selection
	bool has_failed; // within the selection
	bool has_main_thread;
};

struct thread_track {
	uint32_t process; // an index in the tracks
	struct task_id tid;
	const char *name; // printable
	int64_t start_ns, end_ns; // clamped to the selection, then widened to its samples and calls
	struct u32_array samples, calls; // indexes in the timeline, in order of time
	bool is_main; // each process has one, even if the recording does not
};

struct tracks {
	ARRAY(struct process_track) processes; // never empty
	ARRAY(struct thread_track) threads;
	ARRAY(uint32_t) by_thread; // for each of the timeline's threads that is shown, its track
	struct text_pool *texts;
};

struct tracks tracks_build(const struct export_input *input);
void tracks_deinit(struct tracks *tracks);

static inline int64_t call_end_ns(const struct timeline_call *call)
{
	return call->start_ns + (call->duration_ns == NO_DURATION ? 0 : call->duration_ns);
}
