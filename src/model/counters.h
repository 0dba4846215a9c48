// Every count that a capture keeps, so that nothing is dropped in silence.
#pragma once

#include "base/array.h"
#include "bpf/records.h"

// X(constant, name in a recording)
#define USER_COUNTERS(X)                                            \
	X(COUNTER_IN_KERNEL, "samples.in_kernel")                   \
	X(COUNTER_IN_USER_SPACE, "samples.in_user_space")           \
	X(COUNTER_RECOVERED, "samples.recovered")                   \
	X(COUNTER_SCRIPTS_EARLY, "interpreted.too_early")           \
	X(COUNTER_SCRIPTS_UNNAMED, "interpreted.unnamed")           \
	X(COUNTER_SCRIPTS_ESTIMATED, "interpreted.estimated")       \
	X(COUNTER_RUNTIME_UNKNOWN, "interpreted.unknown_generator") \
	X(COUNTER_SCRIPTS_EXPIRED, "interpreted.expired")           \
	X(COUNTER_STARTS, "events.start")                           \
	X(COUNTER_EXECS, "events.exec")                             \
	X(COUNTER_FAILED_EXECS, "events.failed_exec")               \
	X(COUNTER_RENAMES, "events.rename")                         \
	X(COUNTER_EXITS, "events.exit")                             \
	X(COUNTER_EVENTS_MISSED, "events.lost.missed")              \
	X(COUNTER_SYSCALLS_MISSED, "system_calls.missed")           \
	X(COUNTER_WAITS, "waits.total")                             \
	X(COUNTER_WAIT_STACKS_LOST, "wait_stacks.lost")             \
	X(COUNTER_WAIT_STACKS_NO_TABLE, "wait_stacks.no_table")     \
	X(COUNTER_WAKERS_UNKNOWN, "wakers.unknown")                 \
	X(COUNTER_ACCESSES, "file_accesses.total")                  \
	X(COUNTER_CALLS, "calls.total")                             \
	X(COUNTER_CALL_STACKS_CUT, "call_stacks.cut_short")         \
	X(COUNTER_CALL_STACKS_NO_TABLE, "call_stacks.no_table")     \
	X(COUNTER_CALLS_OPEN, "calls.still_open")                   \
	X(COUNTER_CALLS_MISSED, "calls.lost.missed")                \
	X(COUNTER_FILES_REWRITTEN, "probed_files.rewritten")        \
	X(COUNTER_FILES_NEVER_MAPPED, "probed_files.never_mapped")  \
	X(COUNTER_ARGUMENTS_CUT, "arguments.cut")                   \
	X(COUNTER_FILES_MISSED, "files.missed")                     \
	X(COUNTER_FILES_MISSED_NAMES, "files.missed_names")         \
	X(COUNTER_FILES_HELD_AT_UNMOUNT, "files.held_at_unmount")   \
	X(COUNTER_KERNEL_SYMBOLS_LOST, "kernel_symbols.lost")       \
	X(COUNTER_THROTTLES, "sampling.throttled")                  \
	X(COUNTER_CPUS_JOINED, "cpus.joined_late")                  \
	X(COUNTER_STRETCH_LOST, "flight.lost_before")               \
	X(COUNTER_AFTER_LOST, "flight.lost_after")                  \
	X(COUNTER_TRIGGERS_UNSEEN, "flight.lost_earlier")           \
	X(COUNTER_EVICTIONS, "tables.evictions")

// These continue `enum kernel_counter`.
enum {
	COUNTER_BEFORE_USER = KERNEL_COUNTER_COUNT - 1,
#define X(constant, name) constant,
	USER_COUNTERS(X)
#undef X
	// Then one for each `enum walk_outcome`.
	COUNTER_FIRST_OUTCOME,
	COUNTER_COUNT = COUNTER_FIRST_OUTCOME + WALK_OUTCOME_COUNT,
};

struct cpu_counters {
	uint64_t value[COUNTER_COUNT];
};
DEFINE_ARRAY(cpu_counters_array, struct cpu_counters);

typedef void counter_visitor(void *context, const char *name, uint64_t value);

// Visits each counter, and then the sums that are derived from them.
void counters_visit(const struct cpu_counters *counters, counter_visitor *visit, void *context);

// The sum over an array of CPUs of the named counter, or 0.
uint64_t counters_sum(struct cpu_counters_array cpus, const char *name);

// Returns a new array of what has been counted since `*before`, which may be empty, and brings that
// up to date.
struct cpu_counters_array counters_take_since(struct cpu_counters_array now,
					      struct cpu_counters_array *before);
