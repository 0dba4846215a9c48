// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Pairs the entry of a call with its return, and reports it, to the ring or to the totals.
//
// At the entry, the call's record is put in a hash map, under its task and stack frame. The return
// takes out whatever waits under the same key. So a call that never returns, because of longjmp()
// or an exception, upsets no other: it is reported as left when its frame is next used.
//
// A span, from one probe to another, waits in the same map, under a frame that no call has.
#include "bpf/tracer.h"

#define CHUNKS_IN_RECORD (sizeof(struct call_record) / CALL_CHUNK_SIZE)
#define FRAME_OF_SPAN 1

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); // set by user space
	__uint(key_size, sizeof(struct call_key));
	__uint(value_size, CALL_CHUNK_SIZE);
} open_calls SEC(".maps");

// By the id of each shared stack: whether it has been sent.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); // set by user space
	__type(key, uint64_t);
	__type(value, uint64_t);
} shared_stacks SEC(".maps");

enum move {
	MOVE_TO_MAP,
	MOVE_FROM_MAP,
};

// Moves one chunk of the lane's call. Returns whether that worked.
__noinline int move_chunk(uint32_t lane, uint64_t chunk, int direction)
{
	struct tracer *tracer = tracer_get(lane);
	OPAQUE(chunk);
	if (!tracer || chunk >= CHUNKS_IN_RECORD)
		return false;

	void *own = (char *)&tracer->call + chunk * CALL_CHUNK_SIZE;
	tracer->key.chunk = chunk;
	if (direction == MOVE_TO_MAP)
		return !(int)bpf_map_update_elem(&open_calls, &tracer->key, own, BPF_ANY);
	void *stored = bpf_map_lookup_elem(&open_calls, &tracer->key);
	// User space also removes calls, those of a thread that has ended. Whichever side succeeds
	// in deleting a call reports it.
	return stored && !bpf_probe_read_kernel(own, CALL_CHUNK_SIZE, stored) &&
	       !(int)bpf_map_delete_elem(&open_calls, &tracer->key);
}

// Moves the call at the lane's key. Returns whether all of it was moved.
__noinline int move_call(uint32_t lane, int direction)
{
	struct tracer *tracer = tracer_get(lane);
	if (!tracer || !move_chunk(lane, 0, direction))
		return false;

	if (!hit_has(tracer, SITE_ON_GOROUTINE))
		tracer->opened += direction == MOVE_TO_MAP ? 1 : -1;
	uint64_t size = call_record_size(&tracer->call);
	for (uint64_t chunk = 1; chunk < CHUNKS_IN_RECORD && chunk * CALL_CHUNK_SIZE < size;
	     chunk++)
		if (!move_chunk(lane, chunk, direction))
			return false;
	return true;
}

static __always_inline struct call_record *peek(struct tracer *tracer, uint32_t position)
{
	tracer->key.position = position;
	tracer->key.chunk = 0;
	return bpf_map_lookup_elem(&open_calls, &tracer->key);
}

__noinline int call_count(uint32_t lane)
{
	struct tracer *tracer = tracer_get(lane);
	if (!tracer)
		return 0;
	int64_t most = hit_has(tracer, SITE_ON_GOROUTINE) ? CALLS_IN_FRAME_LIMIT
							  : tracer->open_before + tracer->opened;
	int count = 0;
	while (count < CALLS_IN_FRAME_LIMIT && count < most && peek(tracer, count))
		count++;
	return count;
}

static __always_inline void report(uint32_t lane, struct tracer *tracer)
{
	if (settings.probes_are_summed) {
		totals_add_to_summary(lane);
		return;
	}
	if (settings.probes_are_keyed) {
		totals_add_by_key(lane);
		return;
	}
	header_init(&tracer->call.header, RECORD_CALL, &tracer->who);
	uint64_t size = call_record_size(&tracer->call);
	OPAQUE(size);
	if (size > sizeof(tracer->call) || !ring_send(&tracer->call, size, false))
		counter_add(COUNTER_CALLS_LOST, 1);
}

// Moves the thread's span, as move_call() does a call.
__noinline int move_span(uint32_t lane, int direction)
{
	struct tracer *tracer = tracer_get(lane);
	if (!tracer)
		return false;
	uint64_t frame = tracer->key.frame;
	uint32_t position = tracer->key.position;
	tracer->key.frame = FRAME_OF_SPAN;
	tracer->key.position = 0;
	bool is_moved = move_call(lane, direction);
	if (!is_moved && direction == MOVE_TO_MAP) {
		move_call(lane, MOVE_FROM_MAP);
		counter_add(COUNTER_CALLS_UNPAIRED, 1);
	}
	tracer->key.frame = frame;
	tracer->key.position = position;
	return is_moved;
}

// Reports the thread's span, if it has one. An `end_ns` of 0 says that another begins in its place.
static __always_inline void close_span(uint32_t lane, struct tracer *tracer, uint64_t end_ns)
{
	struct call_record *call = &tracer->call;
	struct plan *plan = move_span(lane, MOVE_FROM_MAP) ? plan_get(call->probe) : NULL;
	if (!plan)
		return;
	call->end_ns = end_ns;
	call->state = end_ns ? CALL_RETURNED : CALL_LEFT;
	if (!end_ns)
		counter_add(COUNTER_RETURNS_UNSEEN, 1);
	if (end_ns ? end_ns - call->start_ns >= plan->least_duration_ns : !plan->filters_at_return)
		report(lane, tracer);
}

__noinline int call_send(uint32_t lane)
{
	struct tracer *tracer = tracer_get(lane);
	if (!tracer)
		return 0;
	if (!settings.probes_time_spans) {
		report(lane, tracer);
		return 0;
	}
	struct plan *plan = plan_get(tracer->call.probe);
	if (plan && plan->span_part == SPAN_START)
		move_span(lane, MOVE_TO_MAP);
	else
		close_span(lane, tracer, tracer->call.start_ns);
	return 0;
}

// Walks the stack without sending it, and gives it its id if it can be shared. Returns its entry in
// `shared_stacks`, or NULL.
static __always_inline uint64_t *find_shared_stack(uint32_t lane, struct walk *walk, uint64_t *id)
{
	walk->is_rehearsal = true;
	walk->digest = 0;
	bool is_finished = stack_send(lane, true, 0);
	walk->is_rehearsal = false;
	if (!is_finished)
		return NULL;

	walk->digest |= STACK_IS_SHARED;
	uint64_t *is_sent = bpf_map_lookup_elem(&shared_stacks, &walk->digest);
	if (!is_sent) {
		bpf_map_update_elem(&shared_stacks, &walk->digest, &(uint64_t){ false },
				    BPF_NOEXIST);
		is_sent = bpf_map_lookup_elem(&shared_stacks, &walk->digest);
	}
	if (is_sent)
		*id = walk->digest;
	return is_sent;
}

__noinline int call_send_stack(uint32_t lane, uint32_t now)
{
	struct tracer *tracer = tracer_get(lane);
	struct walk *walk = walk_get(lane);
	struct plan *plan = tracer ? plan_get(tracer->call.probe) : NULL;
	if (!settings.probes_take_stacks || !plan || !walk)
		return 0;

	struct call_record *call = &tracer->call;
	if (plan->stack_time != now || call->is_muted || call->exec_id != tracer->exec_id ||
	    !has_user_stack(current_task(), tracer->exec_id))
		return 0;
	bool is_user = hit_has(tracer, SITE_IN_USER_CODE);
	bpf_probe_read_kernel(&walk->saved, sizeof(walk->saved),
			      is_user ? &tracer->saved : find_saved_registers());
	// At its return, a function has restored the callee-saved registers. So setting the pc back
	// to the entry gives the stack as it was when the call began.
	if (is_user && now == STACK_AT_RETURN)
		arch_move_to(&walk->saved, call->entry_pc, tracer->registers.value[REGISTER_SP]);

	struct sample_record *sample = &walk->record.sample;
	header_init(&sample->header, RECORD_SAMPLE, &tracer->who);
	sample->header.source = settings.source_of_calls;
	sample->kernel_depth = 0;
	call->stack_id = ++tracer->stacks_sent << 24 | (sample->header.cpu * LANE_LIMIT + lane);
	uint64_t *is_sent = settings.key_parts & KEY_STACK
				    ? find_shared_stack(lane, walk, &call->stack_id)
				    : NULL;
	if (is_sent && *is_sent)
		return 0;

	sample->tag = call->stack_id;
	if (!stack_send(lane, true, 0)) {
		counter_add(COUNTER_CALL_STACKS_LOST, 1);
		if (settings.key_parts & KEY_STACK)
			call->stack_id = STACK_WAS_LOST;
	} else if (is_sent) {
		*is_sent = true;
	}
	return 0;
}

// Takes a call of the lane's frame from the map. Returns its plan, or NULL if the call is missing
// or muted.
static __always_inline struct plan *take_call(uint32_t lane, struct tracer *tracer,
					      uint32_t position)
{
	tracer->key.position = position;
	return move_call(lane, MOVE_FROM_MAP) && !tracer->call.is_muted
		       ? plan_get(tracer->call.probe)
		       : NULL;
}

static __always_inline void report_as_left(uint32_t lane, struct tracer *tracer,
					   const struct plan *plan)
{
	counter_add(COUNTER_RETURNS_UNSEEN, 1);
	tracer->call.state = CALL_LEFT;
	if (!plan->filters_at_return)
		call_send(lane);
}

__noinline int abandon_call(uint32_t lane, uint32_t position)
{
	struct tracer *tracer = tracer_get(lane);
	struct plan *plan = tracer ? take_call(lane, tracer, position) : NULL;
	if (plan)
		report_as_left(lane, tracer, plan);
	return 0;
}

__noinline int call_end(uint32_t lane, uint32_t position, uint64_t end_ns)
{
	struct tracer *tracer = tracer_get(lane);
	struct plan *plan = tracer ? take_call(lane, tracer, position) : NULL;
	if (!plan)
		return false;

	struct call_record *call = &tracer->call;
	if (call->return_address != tracer->return_address &&
	    tracer->return_address != RETURN_ADDRESS_UNKNOWN) {
		report_as_left(lane, tracer, plan);
		return false;
	}
	call->end_ns = end_ns;
	call->state = plan->reports_return ? CALL_RETURNED : CALL_ENTERED;
	return end_ns - call->start_ns >= plan->least_duration_ns &&
	       (!call->has_deferred || fetch_at_return(lane) == VERDICT_PASS);
}

enum {
	IS_OF_PROBE = 1 << 0,
	WAS_LOOPING = 1 << 1,
};

// Returns a set of the flags above for the open call at `position`, and clears its `is_looping`.
__noinline int recognise(uint32_t lane, uint32_t position, uint32_t probe)
{
	struct tracer *tracer = tracer_get(lane);
	struct call_record *open = tracer ? peek(tracer, position) : NULL;
	if (!open || open->probe != probe)
		return 0;
	bool was_looping = open->is_looping;
	open->is_looping = false;
	return IS_OF_PROBE | (was_looping ? WAS_LOOPING : 0);
}

__noinline int call_mark_loop(uint32_t lane, int is_looping)
{
	struct tracer *tracer = tracer_get(lane);
	int count = call_count(lane), site = count ? call_site(lane, count - 1) : 0;
	for (int i = 0;
	     tracer && i < PROBES_AT_SITE_LIMIT && count-- > 0 && call_site(lane, count) == site;
	     i++) {
		struct call_record *open = peek(tracer, count);
		if (open)
			open->is_looping = is_looping;
	}
	return 0;
}

// Whether the user function being entered continues the open call at `position`, as a tail call
// does. Having the same frame and return address does not prove that: the open call may have ended
// unseen, and its caller may now be calling the next function of a table.
__noinline int continues_call(uint32_t lane, uint32_t position, uint32_t probe)
{
	struct tracer *tracer = tracer_get(lane);
	const struct call_record *open = tracer ? peek(tracer, position) : NULL;
	struct plan *plan = plan_get(probe), *open_plan = open ? plan_get(open->probe) : NULL;
	if (!plan || !open_plan || open->return_address != tracer->return_address)
		return false;
	if (open_plan->site == plan->site)
		return open->probe < probe;
	for (int i = 0; i < TAIL_CALLEE_LIMIT; i++)
		if (open_plan->tail_callees[i] == plan->site)
			return true;
	// If the caller called the open function directly, that instruction cannot have called this
	// one, so this is a tail call.
	uint64_t called = arch_direct_callee(open->return_address);
	return called == open->entry_pc || called == open->entry_pc + open_plan->stub_distance;
}

// Closes the calls in the lane's frame that ended without a return being seen. Returns the position
// for the new call, or -1 if this hit is only a loop back to the entry.
__noinline int make_room_in_frame(uint32_t lane, uint32_t probe)
{
	struct tracer *tracer = tracer_get(lane);
	int count = call_count(lane), position = count;
	if (!tracer || !count)
		return 0;

	for (int i = 0; i < CALLS_IN_FRAME_LIMIT && i < count; i++) {
		int kinship = recognise(lane, i, probe);
		if (kinship & WAS_LOOPING)
			return -1;
		if (kinship && hit_has(tracer, SITE_RETURNS_SINGLY) && i < position)
			position = i;
	}
	bool is_shared = hit_has(tracer, SITE_RETURNS_SINGLY) ||
			 continues_call(lane, count - 1, probe) || continues_call(lane, 0, probe);
	if (!is_shared || count == CALLS_IN_FRAME_LIMIT)
		position = 0;
	for (int i = 0; i < CALLS_IN_FRAME_LIMIT && count > position; i++)
		abandon_call(lane, --count);
	return position;
}

__noinline int call_begin(uint32_t lane, uint32_t probe)
{
	struct tracer *tracer = tracer_get(lane);
	struct plan *plan = plan_get(probe);
	if (!tracer || !plan)
		return VERDICT_FAIL;
	int position = plan->sees_return ? make_room_in_frame(lane, probe) : 0;
	if (position < 0)
		return VERDICT_FAIL;
	if (settings.probes_time_spans && plan->span_part == SPAN_START)
		close_span(lane, tracer, 0);

	struct call_record *call = &tracer->call;
	call->probe = probe;
	call->exec_id = tracer->exec_id;
	int verdict = fetch_at_entry(lane);
	// A call that is filtered out may still need a muted record. Without one, a turn of its
	// loop would be taken for a new call, or its return would close another call in the same
	// frame.
	bool needs_stand_in =
		plan->loops_to_entry || (position && hit_has(tracer, SITE_RETURNS_SINGLY));
	if (verdict == VERDICT_TOUCH || (verdict != VERDICT_PASS && !needs_stand_in))
		return verdict;

	call->header.who = tracer->who;
	call->is_looping = false;
	call->entry_pc = tracer->registers.value[REGISTER_PC];
	call->return_address = tracer->return_address;
	call->stack_id = call->end_ns = 0;
	call->is_muted = verdict != VERDICT_PASS;
	tracer->key.position = position;
	return VERDICT_PASS;
}

__noinline int call_open(uint32_t lane)
{
	struct tracer *tracer = tracer_get(lane);
	struct plan *plan = tracer ? plan_get(tracer->call.probe) : NULL;
	if (!plan)
		return 0;

	struct call_record *call = &tracer->call;
	// Reading the clock is much of what it costs to count a call.
	bool is_timed = !settings.probes_are_keyed || settings.probes_time_spans ||
			plan->reports_return || plan->loops_to_entry || call->has_deferred;
	call->start_ns = is_timed ? now_ns() : 0;
	if (!call->is_muted && !plan->reports_return && !call->has_deferred) {
		uint16_t probe = call->probe;
		call->state = CALL_ENTERED;
		call_send(lane);
		if (!plan->loops_to_entry)
			return 0;
		// The end of a span has left the record of its start here.
		call->probe = probe;
		call->entry_pc = tracer->registers.value[REGISTER_PC];
		call->return_address = tracer->return_address;
		call->is_muted = true;
	}
	if (!move_call(lane, MOVE_TO_MAP)) {
		move_call(lane, MOVE_FROM_MAP);
		counter_add(COUNTER_CALLS_UNPAIRED, 1);
	}
	return 0;
}

__noinline int call_site(uint32_t lane, uint32_t position)
{
	struct tracer *tracer = tracer_get(lane);
	const struct call_record *open = tracer ? peek(tracer, position) : NULL;
	struct plan *plan = open ? plan_get(open->probe) : NULL;
	return plan ? plan->site : 0;
}
