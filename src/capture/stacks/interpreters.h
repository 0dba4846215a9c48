// Tells the kernel of the interpreters among a capture's objects, and puts the frames that it reads
// from them among the native ones.
#pragma once

#include "capture/loader/programs.h"
#include "model/events.h"

struct interpreters;

struct interpreters *interpreters_create(struct programs *programs, size_t lane_count);
void interpreters_destroy(struct interpreters *interpreters);

// The kernel's number for the interpreter in the object, or 0.
uint32_t interpreters_number(struct interpreters *interpreters, struct object *object);

// Whether that answer is final. It is not if too little of the file could be read.
bool interpreters_have_searched(const struct object *object);

// Takes a record of bpf/script_records.h.
void interpreters_handle(struct interpreters *interpreters, size_t lane,
			 const struct record_header *header, size_t size);

// Where a walk that user space finishes notes the stack pointers of further frames, or NULL.
uint32_t *interpreters_places(struct interpreters *interpreters, size_t lane, int64_t time_ns);

// Gives the sample its interpreted frames, which last until the next call, or counts their lack.
void interpreters_merge(struct interpreters *interpreters, size_t lane, struct sample *sample,
			struct cpu_counters *counters);

// Call it about once a second.
void interpreters_trim(struct interpreters *interpreters);
