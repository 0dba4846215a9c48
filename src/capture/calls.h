// Turns the kernel's records of calls into calls with their stacks, and collects those that never
// returned.
#pragma once

#include "capture/probe_programs.h"
#include "capture/processes.h"

struct calls;

// `counters` is an array with an item for each possible CPU.
struct calls *calls_create(struct skeleton *skeleton, const struct probes *probes,
			   struct processes *processes, const struct capture_sink *sink,
			   struct cpu_counters *counters);
void calls_destroy(struct calls *calls);

// Keeps a user stack until its call comes.
void calls_add_stack(struct calls *calls, const struct sample *sample);

// Must see a thread's end before the processes do. Returns whether the record is only about a call.
bool calls_handle(struct calls *calls, const struct record_header *header);

// Once the probes are detached and the ring is empty: reports the calls that are still open.
void calls_flush(struct calls *calls);

struct call_summary calls_summary(const struct calls *calls, const struct probe *probe);
