// What ends a recording early: a call of a probe, the failure of a process, or the caller's
// request.
//
// The writer shows each call and event to the trigger, which keeps the first that it was waiting
// for. That is then marked in the recording's settings, where the `triggers` view finds it.
#pragma once

#include "model/events.h"
#include "recording/store.h"

// The rows that a trigger names; 0 for none.
struct trigger_rows {
	uint64_t thread, call;
};

struct awaited_exit {
	bool is_oom; // no other failure will do
	char *program; // a glob
};

struct trigger {
	struct text_array specs; // those of the options' `stop_on` that are probes
	ARRAY(struct awaited_exit) exits;
	bool is_disarmed;

	// Once it has fired.
	const char *kind;
	char *description;
	int64_t time_ns;
	struct trigger_rows rows;
};

// `specs` points into the options.
struct ember_error *trigger_init(struct trigger *trigger,
				 const struct ember_capture_options *options);
void trigger_deinit(struct trigger *trigger);

static inline bool trigger_has_fired(const struct trigger *trigger)
{
	return trigger->kind;
}

// These do nothing once it has fired.
void trigger_see_call(struct trigger *trigger, const struct call *call, struct trigger_rows rows);
void trigger_see_exit(struct trigger *trigger, const struct process *process, uint32_t thread_row);
void trigger_request(struct trigger *trigger, const char *reason);

// Marks it in a recording that covers the time from `origin_ns` to `end_ns`.
void trigger_write(const struct trigger *trigger, struct store *store, int64_t origin_ns,
		   int64_t end_ns);
