// Turns the kernel's records of calls into `struct call`s for the capture's sink.
//
// A call's user stack comes in a record of its own, ahead of the call, and is joined to it here. A
// call that has not returned is still in a BPF map when its thread or the capture ends, and is then
// taken from there and reported as open.
#pragma once

#include "base/array.h"
#include "capture/loader/probe_programs.h"
#include "capture/tasks/processes.h"

struct calls;

// `counters` has an item for each possible CPU.
struct calls *calls_create(struct skeleton *skeleton, const struct probes *probes,
			   struct processes *processes, const struct capture_sink *sink,
			   struct cpu_counters_array counters);
void calls_destroy(struct calls *calls);

// Keeps a user stack until its call comes.
void calls_add_stack(struct calls *calls, const struct sample *sample);

void calls_add(struct calls *calls, const struct call_record *record);

// Reports the calls that an ending thread leaves open. Call it before `processes` forgets the
// thread.
void calls_end_thread(struct calls *calls, const struct usage_record *end);

// Once the probes are detached and the ring is empty: reports the calls that are still open.
void calls_flush(struct calls *calls);

struct call_summary calls_summary(const struct calls *calls, const struct probe *probe);

// From now on, a summary's longest duration is that of the calls since this one.
void calls_forget_longest(struct calls *calls);
