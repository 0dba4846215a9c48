// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What probe.bpf.c, call.bpf.c and fetch.bpf.c share. A hit is one firing of a probe. Its state is
// a `struct tracer` in the lane that it has claimed, and the functions here take that lane's number
// because a global BPF function cannot take a pointer in Linux 5.10.
#pragma once

#include "bpf/path.h"
#include "bpf/plan.h"
#include "bpf/site_kinds.h"
#include "bpf/stack.h"
#include "bpf/totals.h"
#include "bpf/usdt.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); // set by user space
	__type(key, uint32_t);
	__type(value, struct plan);
} plans __weak SEC(".maps");

#define RETURN_ADDRESS_UNKNOWN (~0ULL)

struct tracer {
	uint64_t claims;
	uint64_t stacks_sent;

	// The hit.
	struct task_identity who;
	uint32_t exec_id;
	uint32_t traits; // a set of `enum site_trait`s
	struct saved_registers saved;
	struct unwind_registers registers;
	uint64_t unknown_registers; // a bit for each; only a USDT probe has any
	uint64_t
		arguments[USDT_ARGUMENT_LIMIT]; // of one of those, until they replace the registers
	struct call_key key;
	// A return has the same as its entry. For a system call, its number stands in.
	uint64_t return_address;
	uint32_t cookie;
	uint32_t open_before; // the task's calls in `open_calls`, not counting Go's
	int64_t opened; // the change that this hit has made to that number
	uint64_t kernel_stack_size, branches_size;
	uint64_t kernel_stack[KERNEL_MAX_DEPTH + 1];
	uint8_t branches[SNAPSHOT_BRANCH_LIMIT * BRANCH_ENTRY_SIZE];
	uint64_t branches_are_lost; // which is counted only if a plan wants them

	// The total that the call adds to.
	struct total_label label;
	uint64_t addend;

	// The fetch that is running.
	uint64_t value, length;
	uint64_t missing_page; // a user address that could not be read, or 0
	uint32_t step, filled;
	uint32_t status; // enum fetch_status
	uint32_t may_wait; // for a missing page, until the call returns
	uint32_t may_touch; // the program can bring a missing page in
	uint32_t text_at, token_at, star_text_at, star_token_at;
	struct path_climb climb;

	struct call_record call;
};

DEFINE_SCRATCH(tracer, struct tracer)

static __always_inline bool hit_has(const struct tracer *tracer, enum site_trait trait)
{
	return tracer->traits & trait;
}

static __always_inline struct plan *plan_get(uint32_t probe)
{
	return probe ? bpf_map_lookup_elem(&plans, &probe) : NULL;
}

enum verdict {
	VERDICT_PASS,
	VERDICT_FAIL, // a condition does not hold
	VERDICT_TOUCH, // bring `missing_page` in, and begin again
	VERDICT_PENDING,
};

// Runs the fetches of the lane's call when it begins, or those that were deferred when it returns.
// Each returns an `enum verdict`.
int fetch_at_entry(uint32_t lane);
int fetch_at_return(uint32_t lane);

// A program calls the following functions in turn. It calls call_send_stack() directly, because BPF
// allows only eight levels of calls and a walk needs six.

// Makes the lane's call for one probe. Returns an `enum verdict`; if that passes, call_open()
// follows.
int call_begin(uint32_t lane, uint32_t probe);
int call_open(uint32_t lane);

// How many calls are open in the lane's frame, and the site of the one at `position`, or 0.
int call_count(uint32_t lane);
int call_site(uint32_t lane, uint32_t position);

// Tells the calls of the last site in the frame whether they are about to pass their entry again.
int call_mark_loop(uint32_t lane, int is_looping);

// Makes the one at `position` the lane's call, as it has returned. Returns whether call_send()
// should follow.
int call_end(uint32_t lane, uint32_t position, uint64_t end_ns);
int call_send(uint32_t lane);

// Sends the user stack of the lane's call, as it was at the entry, if its plan asks for it `now`,
// which is an `enum stack_time`.
int call_send_stack(uint32_t lane, uint32_t now);

// Each adds the lane's call to the kernel's totals.
int totals_add_to_summary(uint32_t lane);
int totals_add_by_key(uint32_t lane);
