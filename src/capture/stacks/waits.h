// Off-CPU time. The kernel sends a thread's stack when it blocks, and the end of the wait when it
// is woken. This module joins the two, and passes them to the sink as a `struct wait`.
//
// Waits under a millisecond are sampled, one for each millisecond that a thread's short waits add
// up to. The one kept is chosen with a probability in proportion to its length, and is weighted
// with their whole sum. So a thread's total is exact, and each stack's is unbiased.
#pragma once

#include "capture/tasks/processes.h"

struct waits;

struct waits *waits_create(const struct source *source, struct processes *processes,
			   const struct capture_sink *sink, struct cpu_counters *counters);
void waits_destroy(struct waits *waits);

void waits_add_stack(struct waits *waits, const struct sample *sample);

void waits_end(struct waits *waits, const struct wait_record *record);

// Delivers the short waits that the thread still has pending. Call it before `processes` forgets
// the thread.
void waits_forget_thread(struct waits *waits, const struct task_identity *who);
