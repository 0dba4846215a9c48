// A capture: the stream of events, samples and calls of one scope, from the kernel to a sink.
//
// capture_create() loads the BPF programs, brings existing tasks into scope and starts the perf
// events and probes. Each capture_poll() then reads the ring buffer, and passes every record to the
// part that handles it: tasks/ for processes, stacks/ for samples and waits, probes/ for calls.
// Those call the sink, on the caller's thread. A capture stores nothing; the recorder is one sink
// among several.
#pragma once

#include "base/array.h"
#include "capture/tasks/command.h"
#include "model/counters.h"
#include "model/events.h"
#include "probe/probes.h"

struct capture;

// The sink's callbacks are called from within this function and those below.
struct ember_error *capture_create(const struct ember_capture_options *options,
				   const struct capture_sink *sink, struct capture **ret);
void capture_destroy(struct capture *capture);
DEFINE_OWNED(struct capture *, capture_destroy)

// The sources of stacks. The perf events come first, with the precision that the PMU accepted.
struct source_array capture_sources(const struct capture *capture);

// Lines about what differs from what was asked for, counted from 0; NULL after the last.
const char *capture_notice(const struct capture *capture, size_t index);

// NULL without probes.
const struct probes *capture_probes(const struct capture *capture);

// What the kernel has added up for a probe, if the sink takes no calls.
struct call_summary capture_summary(const struct capture *capture, const struct probe *probe);
// From now on, a summary's longest duration is that of the calls since this one.
void capture_forget_longest(struct capture *capture);

// For reading the totals that the kernel keeps by key: see probes/total_table.h.
struct skeleton *capture_skeleton(const struct capture *capture);

// When the capture began. No sample or call is earlier.
int64_t capture_start_ns(const struct capture *capture);

// Starts a command in the scope.
struct ember_error *capture_run(struct capture *capture, const struct launch *launch, pid_t *ret);

// Readable when capture_poll() has work to do, and at least four times a second.
int capture_fd(const struct capture *capture);
struct ember_error *capture_poll(struct capture *capture, int timeout_ms);
// Only delivers what has happened so far.
void capture_drain(struct capture *capture);

// Whether every process that was named in the options or run has exited.
bool capture_targets_exited(const struct capture *capture);

// Ends an interval: delivers everything so far, with its part of each open wait, and the resource
// usage of the threads that were sampled or woken since the last cut. Usage then counts from zero
// again. Returns the time of the cut.
int64_t capture_cut(struct capture *capture);

// Stops capturing, and delivers everything that is left. Returns the time at which it stopped.
int64_t capture_stop(struct capture *capture);

// Returns the counters of each possible CPU, brought up to date.
struct cpu_counters_array capture_counters(struct capture *capture);
