// Writes a recording's probes and their calls. A call's values are stored as one JSON object, and
// its stack and branch records go through the stack writer.
#pragma once

#include "model/redactor.h"
#include "probe/probes.h"
#include "recorder/stack_writer.h"

void call_writer_add_probes(struct store *store, const struct probes *probes);

// `id` counts from 1, and times are stored relative to `origin_ns`. `stacks` may be NULL if no
// probe takes stacks or branches.
void call_writer_add(struct store *store, struct stack_writer *stacks, struct redactor *redactor,
		     const struct call *call, uint64_t id, uint32_t thread, int64_t origin_ns);
