// Joins the stack at which a thread blocked to the time for which it was.
//
// Of a thread's waits under a millisecond, one is kept for each millisecond that they add up to. It
// is chosen by its share of that time and weighs all of it, so a thread's total is exact and each
// stack's is unbiased.
#pragma once

#include "capture/tasks/processes.h"

struct waits;

struct waits *waits_create(const struct source *source, struct processes *processes,
			   const struct capture_sink *sink, struct cpu_counters *counters);
void waits_destroy(struct waits *waits);

void waits_add_stack(struct waits *waits, const struct sample *sample);

void waits_end(struct waits *waits, const struct wait_record *record);

// Passes on its last short waits. The processes must still know the thread.
void waits_forget_thread(struct waits *waits, const struct task_identity *who);
