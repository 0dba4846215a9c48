// Hands each record from the ring, and each finished stack, to the part of the capture that it is
// for.
#pragma once

#include "capture/tasks/processes.h"

// A part that the options did not ask for is NULL.
struct consumers {
	const struct settings *settings;
	const struct capture_sink *sink;
	struct cpu_counters_array counters;
	struct processes *processes;
	struct stack_capture *stacks;
	struct waits *waits;
	struct calls *calls;
};

void consumers_take_record(const struct consumers *to, const struct record_header *header,
			   size_t size);
void consumers_take_stack(const struct consumers *to, const struct sample *sample);
