// Turns the kernel's sample records into samples. Finishes the walks that it handed over, and gives
// it the tables that it lacked.
#pragma once

#include "capture/processes.h"
#include "capture/programs.h"

struct samples;

// `counters` is an array with an item for each possible CPU.
struct samples *samples_create(struct programs *programs, struct processes *processes,
			       struct files *files, const struct capture_sink *sink,
			       struct cpu_counters *counters, const struct settings *settings);
void samples_destroy(struct samples *samples);

// Returns false if the record is not about a sample.
bool samples_handle(struct samples *samples, const struct record_header *header, size_t size);

// Does a little work that may spare the kernel a handover. Returns false if there is none.
bool samples_work_ahead(struct samples *samples);

// Lets go of what was needed only for a while. Call it about once a second.
void samples_trim(struct samples *samples);
