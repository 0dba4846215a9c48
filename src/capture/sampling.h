// The part of a capture that takes stacks. It keeps every online CPU sampled, and merges the
// kernel's notices of its own new code by time with the ring's records.
#pragma once

#include "capture/event_spec.h"
#include "capture/processes.h"
#include "capture/programs.h"

struct sampling;

// Comes before the programs are loaded: it fills in their settings, and hears of their code.
// `counters` is an array with an item for each possible CPU.
struct ember_error *sampling_create(const struct ember_capture_options *options,
				    const struct capture_sink *sink, struct cpu_counters *counters,
				    int epoll_fd, struct settings *settings, struct sampling **ret);
void sampling_destroy(struct sampling *sampling);

// What is being sampled, and a line on how that differs from what was asked for. Either may be
// NULL.
const struct event_spec *sampling_event(const struct sampling *sampling);
const char *sampling_notice(const struct sampling *sampling);

// Connects it before the first record is handled. Then starts and stops the perf events.
void sampling_connect(struct sampling *sampling, struct programs *programs,
		      struct processes *processes, struct files *files);
struct ember_error *sampling_start(struct sampling *sampling);
void sampling_stop(struct sampling *sampling);

// Brings those notices up to the time of a record, and returns whether that is about a sample.
bool sampling_handle(struct sampling *sampling, const struct record_header *header, size_t size);

// The ring has been read up to `time_ns`.
void sampling_advance(struct sampling *sampling, int64_t time_ns);

// Does a little work that may spare the kernel a handover. Returns false if there is none.
bool sampling_work_ahead(struct sampling *sampling);

// Frees what has gone unused, and takes up CPUs that have come online. Call it many times a second.
struct ember_error *sampling_maintain(struct sampling *sampling);
