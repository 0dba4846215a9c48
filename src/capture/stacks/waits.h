// Off-CPU time. The kernel sends a wait in up to three records (bpf/wait_records.h). This module
// joins them, and passes them to the sink as a `struct wait`.
//
// A short wait that the kernel has chosen is held until the sum that it stands for is known. A long
// one can be delivered in parts while it lasts, each of which begins where the last ended.
#pragma once

#include "bpf/wait_records.h"
#include "capture/tasks/processes.h"

struct waits;

struct waits *waits_create(const struct source *source, struct processes *processes,
			   const struct capture_sink *sink, struct cpu_counters *counters);
void waits_destroy(struct waits *waits);

// Until this time, a waker that is outside the scope may just not have been adopted yet.
void waits_note_whole_scope(struct waits *waits, int64_t time_ns);

// Takes the stack of a waiter or of a waker.
void waits_add_stack(struct waits *waits, const struct sample *sample);

// Whether the thread's wait that began at that time has a stack already.
bool waits_have_stack(const struct waits *waits, const struct record_header *header,
		      uint64_t start_ns);

void waits_end(struct waits *waits, const struct wait_record *record);

// Call it before `processes` forgets the thread.
void waits_forget_thread(struct waits *waits, const struct task_identity *who);
