// The part of a capture that takes stacks. It lists the sources, keeps each perf event on every CPU
// that is online (perf/sampler.h), and passes the records that result to the stack assembler.
// Kernel code can come and go, so the kernel's notices of that (perf/sideband.h) are merged in by
// time.
#pragma once

#include "base/array.h"
#include "capture/loader/programs.h"
#include "capture/perf/event_spec.h"
#include "capture/tasks/processes.h"

struct stack_capture;

// Call this before the BPF programs are loaded: it fills in their settings, and must see the
// kernel's notices of their code in order to name it. `counters` has an item for each possible CPU.
struct ember_error *stack_capture_create(const struct ember_capture_options *options,
					 const struct capture_sink *sink,
					 struct cpu_counters_array counters, int epoll_fd,
					 struct settings *settings, struct stack_capture **ret);
void stack_capture_destroy(struct stack_capture *stacks);

// The sources, the events first, and lines on how they differ from what was
// asked for.
struct source_array stack_capture_sources(const struct stack_capture *stacks);
struct string_array stack_capture_notices(const struct stack_capture *stacks);

// Call stack_capture_connect() before the first record is handled. The other two start and stop the
// perf events.
void stack_capture_connect(struct stack_capture *stacks, struct programs *programs,
			   struct processes *processes, struct files *files);
struct ember_error *stack_capture_start(struct stack_capture *stacks);
void stack_capture_stop(struct stack_capture *stacks);

// Takes a stack, or a record that comes ahead of one.
void stack_capture_handle(struct stack_capture *stacks, const struct record_header *header,
			  size_t size);

// See stack_assembler_meet().
void stack_capture_meet(struct stack_capture *stacks, const struct process *process);

// Says that the ring has been read up to `time_ns`, and delivers the kernel's notices up to there.
void stack_capture_advance(struct stack_capture *stacks, int64_t time_ns);

// Does a little work that may spare the kernel a handover. Returns false if there is none.
bool stack_capture_work_ahead(struct stack_capture *stacks);

// Frees what has gone unused, and takes up CPUs that have come online. Call it many times a second.
struct ember_error *stack_capture_maintain(struct stack_capture *stacks);
