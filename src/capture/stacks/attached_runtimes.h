// The capture's side of runtimes that generate code (bpf/runtimes.h). It attaches to a process when
// that first runs such code, takes the runtimes' steps in walks that user space finishes, turns
// their notes into frames, and leaves once the process has gone.
#pragma once

#include "capture/loader/programs.h"
#include "capture/stacks/managed_frames.h"
#include "capture/tasks/processes.h"
#include "unwind/walk.h"

struct attached_runtimes;

struct attached_runtimes *attached_runtimes_create(struct programs *programs,
						   struct processes *processes,
						   struct script_frames *frames, size_t lane_count);
void attached_runtimes_destroy(struct attached_runtimes *runtimes);

// Takes the notes that come ahead of a sample.
void attached_runtimes_add_notes(struct attached_runtimes *runtimes, size_t lane,
				 const struct frame_notes_record *record);

// Begins on a sample, which must last until attached_runtimes_name(). Unless `walk` is NULL, it is
// to be finished in user space, and is given the runtimes' help.
void attached_runtimes_begin(struct attached_runtimes *runtimes, size_t lane,
			     const struct sample *sample, struct walk *walk);

// Adds the frames that the sample's notes stand for, and counts what could not be named.
void attached_runtimes_name(struct attached_runtimes *runtimes, struct managed_frames *managed,
			    struct cpu_counters *counters);

// Call it about once a second.
void attached_runtimes_trim(struct attached_runtimes *runtimes);
