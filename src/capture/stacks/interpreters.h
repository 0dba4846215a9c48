// The capture's side of reading interpreted stacks. It recognises the objects that hold an
// interpreter, and gives the BPF programs their layouts. Those then send interpreted frames ahead
// of each sample, for which this module finds the places among the native frames.
#pragma once

#include "capture/loader/programs.h"
#include "capture/stacks/managed_frames.h"
#include "runtime/target.h"

struct interpreters;

struct interpreters *interpreters_create(struct programs *programs, struct script_frames *frames,
					 size_t lane_count);
void interpreters_destroy(struct interpreters *interpreters);

// The kernel's number for the interpreter in the object, or 0.
uint32_t interpreters_number(struct interpreters *interpreters, struct object *object);

// Whether the result of interpreters_number() is final. It is not if too little of the file could
// be read.
bool interpreters_have_searched(const struct object *object);

// Takes a record of bpf/script_records.h.
void interpreters_handle(struct interpreters *interpreters, size_t lane,
			 const struct record_header *header, size_t size);

// The array in which a walk in user space should note each frame's stack pointer, or NULL if the
// sample has no interpreted frames.
uint32_t *interpreters_places(struct interpreters *interpreters, size_t lane, int64_t time_ns);

// For a thread that is blocked. The first takes the place of interpreters_places(), and the second,
// after the walk, reads what BPF would have sent.
uint32_t *interpreters_expect(struct interpreters *interpreters, size_t lane,
			      const struct record_header *header);
void interpreters_read_blocked(struct interpreters *interpreters, size_t lane,
			       const struct sample *sample, const struct target *target,
			       uint64_t thread_pointer, struct cpu_counters *counters);

// Tells BPF of any interpreter that a running process maps, before a walk has come upon it.
void interpreters_announce(struct interpreters *interpreters, const struct process *process);

// Where the interpreter in a stack keeps its global lock. It is empty if that is not known.
struct address_range interpreters_global_lock(struct interpreters *interpreters,
					      const struct sample *sample);

// Adds the sample's interpreted frames to `managed`, or counts that they were missed.
void interpreters_add_frames(struct interpreters *interpreters, size_t lane,
			     const struct sample *sample, struct managed_frames *managed,
			     struct cpu_counters *counters);

// Call it about once a second.
void interpreters_trim(struct interpreters *interpreters);
