// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The interpreter of plans. It runs their steps, which read a call's values and test them, and
// appends the results to the call's record. plan.h describes the steps.
//
// A user page may not be in memory, and most BPF programs cannot wait for one. A sleepable uprobe
// brings it in and begins again. Any other defers the fetch to the call's return, by when the call
// has usually touched that page itself.
#include "bpf/fetch_path.h"
#include "bpf/match.h"

// No program has anything mapped this low, so there is no page to wait for.
#define LOWEST_ADDRESS 4096

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); // set by user space
	__type(key, uint32_t);
	__type(value, struct step);
} steps SEC(".maps");

// BTF does not say which pointers are to user memory, so the address decides. The values of system
// calls and user functions are never followed into the kernel.
static __always_inline bool is_in_kernel(const struct tracer *tracer, uint64_t address)
{
	return hit_has(tracer, SITE_HAS_KERNEL_POINTERS) && address >> 56 == 0xff;
}

static __always_inline int fail_to_read(struct tracer *tracer, uint64_t address)
{
	bool may_come = address >= LOWEST_ADDRESS && !is_in_kernel(tracer, address);
	if (may_come && tracer->may_touch) {
		// If the same address fails twice, the value crosses into the next page, and that
		// is the one missing.
		tracer->missing_page = tracer->missing_page == address
					       ? (address | ((1ULL << settings.page_shift) - 1)) + 1
					       : address;
		return VERDICT_TOUCH;
	}
	tracer->status = may_come && tracer->may_wait ? FETCH_DEFERRED : FETCH_UNREADABLE;
	return VERDICT_PASS;
}

static __always_inline int read_bytes(struct tracer *tracer, void *to, uint64_t size,
				      uint64_t address)
{
	OPAQUE(size);
	if (size > STRING_LIMIT)
		return VERDICT_FAIL;
	long result = is_in_kernel(tracer, address)
			      ? bpf_probe_read_kernel(to, size, (void *)address)
			      : bpf_probe_read_user(to, size, (void *)address);
	return (int)result ? fail_to_read(tracer, address) : VERDICT_PENDING;
}

// A condition's string is not kept, so it needs no room.
static __always_inline uint64_t text_limit(const struct tracer *tracer, const struct step *step)
{
	return step->flag || step->size < tracer->call.string_room ? step->size
								   : tracer->call.string_room;
}

static __always_inline void keep_text(struct tracer *tracer, const struct step *step,
				      uint64_t length)
{
	uint64_t limit = text_limit(tracer, step);
	tracer->filled = length < limit ? length : limit;
	tracer->status = length > limit && step->kind != STEP_CHARACTERS ? FETCH_CUT : FETCH_DONE;
	if (!step->flag)
		tracer->call.string_room -= tracer->filled;
}

static __always_inline int read_string(struct tracer *tracer, const struct step *step, void *to)
{
	// Two extra bytes: one shows whether the string was cut, and one is for the helper's NUL.
	uint64_t address = tracer->value + step->operand, size = text_limit(tracer, step) + 2;
	if (!address) {
		tracer->status = FETCH_NULL;
		return VERDICT_PASS;
	}
	OPAQUE(size);
	if (size > STRING_LIMIT + 2)
		return VERDICT_FAIL;
	int result = is_in_kernel(tracer, address)
			     ? (int)bpf_probe_read_kernel_str(to, size, (void *)address)
			     : (int)bpf_probe_read_user_str(to, size, (void *)address);
	if (result < 0)
		return fail_to_read(tracer, address);
	// For an empty string of the user's, Linux 6.12 still leaves the NUL out of the count.
	keep_text(tracer, step, result ? result - 1 : 0);
	return VERDICT_PENDING;
}

static __always_inline int read_buffer(struct tracer *tracer, const struct step *step, void *to)
{
	if ((int64_t)tracer->length < 0)
		return fail_to_read(tracer, 0);
	uint64_t limit = text_limit(tracer, step);
	int verdict = read_bytes(tracer, to, tracer->length < limit ? tracer->length : limit,
				 tracer->value);
	if (verdict == VERDICT_PENDING)
		keep_text(tracer, step, tracer->length);
	return verdict;
}

static __always_inline int read_path(uint32_t lane, struct tracer *tracer, const struct step *step,
				     void *to)
{
	path_fetch(lane, (int)step->operand);
	if (tracer->status != FETCH_DONE)
		return VERDICT_PASS;
	uint64_t start = tracer->text_at, size = STRING_LIMIT - start;
	OPAQUE(start);
	OPAQUE(size);
	// The helper copies upwards, so the two may overlap.
	if (start > STRING_LIMIT || size > STRING_LIMIT ||
	    bpf_probe_read_kernel(to, size, to + start))
		return fail_to_read(tracer, 0);
	keep_text(tracer, step, size);
	return VERDICT_PENDING;
}

// Reads no further than the address goes, so that equal addresses have equal bytes.
static __always_inline int read_address(struct tracer *tracer, const struct step *step, uint8_t *to)
{
	enum {
		FAMILY_SIZE = 2
	};
	uint64_t address = tracer->value + step->operand;
	uint64_t limit = step->flag && tracer->length < SOCKET_ADDRESS_LIMIT ? tracer->length
									     : SOCKET_ADDRESS_LIMIT;
	if (limit < FAMILY_SIZE)
		return fail_to_read(tracer, 0);
	int verdict = read_bytes(tracer, to, FAMILY_SIZE + (limit > FAMILY_SIZE), address);
	if (verdict != VERDICT_PENDING)
		return verdict;

	uint16_t family = *(uint16_t *)to;
	uint64_t size = family == AF_INET      ? 8
			: family == AF_INET6   ? 28
			: family == AF_NETLINK ? 12
			: family == AF_UNIX    ? SOCKET_ADDRESS_LIMIT
					       : FAMILY_SIZE;
	if (!step->flag && size == FAMILY_SIZE)
		return fail_to_read(tracer, 0);
	// A path ends at its NUL. An abstract name begins with one, and only a length can end it.
	if (family == AF_UNIX && limit > FAMILY_SIZE && (to[FAMILY_SIZE] || !step->flag)) {
		const void *rest = (void *)address + FAMILY_SIZE + 1;
		int got = is_in_kernel(tracer, address)
				  ? (int)bpf_probe_read_kernel_str(to, SOCKET_ADDRESS_LIMIT, rest)
				  : (int)bpf_probe_read_user_str(to, SOCKET_ADDRESS_LIMIT, rest);
		size = got < 0 ? size : FAMILY_SIZE + (got ?: 1);
	}
	tracer->filled = size < limit ? size : limit;
	return read_bytes(tracer, to, tracer->filled, address);
}

static __always_inline int copy_taken(struct tracer *tracer, void *to, void *from, uint64_t size)
{
	OPAQUE(size);
	if (size <= STRING_LIMIT && !bpf_probe_read_kernel(to, size, from))
		tracer->filled = size;
	return VERDICT_PENDING;
}

// For the steps that read memory or give bytes.
static __always_inline int transfer(uint32_t lane, struct tracer *tracer, const struct step *step)
{
	uint64_t at = tracer->call.size + sizeof(struct fetched) + step->position;
	OPAQUE(at);
	if (at > CALL_DATA_LIMIT)
		return VERDICT_FAIL;
	uint8_t *to = tracer->call.data + at;
	if (step->kind == STEP_PUT || (step->kind == STEP_END && step->flag))
		*(uint64_t *)to = tracer->value;
	if (step->kind == STEP_PUT)
		return VERDICT_PENDING;
	if (step->kind == STEP_END) {
		tracer->filled = step->size ?: tracer->filled;
		return VERDICT_PASS;
	}

	if (settings.probes_read_paths && step->kind == STEP_PATH)
		return read_path(lane, tracer, step, to);

	// After an exec, the same address holds something else.
	if (tracer->call.exec_id != tracer->exec_id && !is_in_kernel(tracer, tracer->value))
		return fail_to_read(tracer, 0);

	switch (step->kind) {
	case STEP_STRING:
	case STEP_CHARACTERS:
		return read_string(tracer, step, to);
	case STEP_BUFFER:
		return read_buffer(tracer, step, to);
	case STEP_ADDRESS:
		return settings.probes_read_addresses ? read_address(tracer, step, to)
						      : VERDICT_FAIL;
	case STEP_KERNEL_STACK:
		return copy_taken(tracer, to, tracer->kernel_stack, tracer->kernel_stack_size);
	case STEP_BRANCHES:
		if (settings.probes_take_branches && tracer->branches_are_lost)
			counter_add(COUNTER_BRANCHES_LOST, 1);
		return copy_taken(tracer, to, tracer->branches, tracer->branches_size);
	default:
		break;
	}

	int verdict = read_bytes(tracer, to, step->size, tracer->value + step->operand);
	if (step->kind == STEP_COPY && step->flag && tracer->status == FETCH_DEFERRED)
		tracer->status = FETCH_UNREADABLE;
	if (verdict == VERDICT_PENDING && step->kind == STEP_LOAD) {
		// Whatever lies past `size` is for the next step to cut off.
		if (step->flag)
			tracer->length = *(uint64_t *)to;
		else
			tracer->value = *(uint64_t *)to;
	}
	return verdict;
}

static __always_inline uint64_t take_bits(uint64_t value, const struct step *step)
{
	uint64_t top = value << ((64 - step->position - step->size) & 63),
		 rest = (64 - step->size) & 63;
	return step->flag ? (uint64_t)((int64_t)top >> rest) : top >> rest;
}

static __always_inline bool compare(uint64_t value, const struct step *step)
{
	uint64_t bias = (uint64_t)step->flag << 63, a = value ^ bias, b = step->operand ^ bias;
	return step->size & ((a < b   ? ORDER_LESS
			      : a > b ? ORDER_GREATER
				      : ORDER_EQUAL) |
			     (value & step->operand ? ORDER_OVERLAPS : 0));
}

static __always_inline int check_result(struct tracer *tracer, const struct step *step)
{
	uint64_t result = tracer->registers.value[REGISTER_RESULT];
	if (step->flag && result < tracer->length)
		tracer->length = result;
	return result >= (uint64_t)-LARGEST_ERRNO ? fail_to_read(tracer, 0) : VERDICT_PENDING;
}

// Returns an `enum verdict`. A fetch that cannot go on passes, and its status says why.
__noinline int fetch_step(uint32_t lane)
{
	struct tracer *tracer = tracer_get(lane);
	struct step *step = tracer ? bpf_map_lookup_elem(&steps, &tracer->step) : NULL;
	if (!step)
		return VERDICT_FAIL;

	uint64_t number = step->size;
	int verdict = VERDICT_PENDING;
	switch (step->kind) {
	case STEP_REGISTER:
		OPAQUE(number);
		if (number < REGISTER_COUNT)
			tracer->value = tracer->registers.value[number] + step->operand;
		if (tracer->unknown_registers >> (number & 63) & 1)
			verdict = fail_to_read(tracer, 0);
		break;
	case STEP_CONSTANT:
		tracer->value = step->operand;
		break;
	case STEP_BITS:
		tracer->value = take_bits(tracer->value, step);
		break;
	case STEP_LENGTH:
		if (!step->flag || tracer->value < tracer->length)
			tracer->length = tracer->value;
		break;
	case STEP_CHECK_RESULT:
		verdict = check_result(tracer, step);
		break;
	case STEP_DEFER:
		tracer->status = FETCH_DEFERRED;
		tracer->step++;
		return VERDICT_PASS;
	case STEP_COMPARE:
		return compare(tracer->value, step) ? VERDICT_PASS : VERDICT_FAIL;
	case STEP_MATCH:
		if (!settings.probes_match_strings ||
		    match(lane, tracer, step->position) == step->flag)
			return VERDICT_FAIL;
		tracer->status = FETCH_DONE;
		return VERDICT_PASS;
	default:
		verdict = transfer(lane, tracer, step);
	}
	tracer->step += verdict == VERDICT_PENDING;
	return verdict;
}

// Adds what a fetch gave to the call.
static __always_inline int keep_fetched(struct tracer *tracer, uint32_t fetch)
{
	uint64_t at = tracer->call.size;
	OPAQUE(at);
	if (at > CALL_DATA_LIMIT)
		return VERDICT_FAIL;

	struct fetched *fetched = (struct fetched *)(tracer->call.data + at);
	fetched->fetch = fetch;
	fetched->status = tracer->status;
	fetched->step = tracer->step;
	fetched->size = tracer->status > FETCH_CUT ? 0 : tracer->filled;
	if (tracer->status == FETCH_DEFERRED) {
		uint64_t *variables = (uint64_t *)(fetched + 1);
		variables[0] = tracer->value;
		variables[1] = tracer->length;
		fetched->size = 2 * sizeof(uint64_t);
		tracer->call.has_deferred = true;
	}
	tracer->call.size += fetched_span(fetched->size);
	return VERDICT_PASS;
}

// Runs a fetch from the lane's step. The first `conditions` of a plan give only a verdict.
__noinline int fetch_run(uint32_t lane, uint32_t fetch, uint32_t conditions)
{
	struct tracer *tracer = tracer_get(lane);
	if (!tracer)
		return VERDICT_FAIL;

	tracer->filled = 0;
	tracer->status = FETCH_DONE;
	int verdict = VERDICT_PENDING;
	for (int i = 0; i < FETCH_STEP_LIMIT && verdict == VERDICT_PENDING; i++)
		verdict = fetch_step(lane);
	if (verdict != VERDICT_PASS)
		return verdict;
	if (fetch < conditions && tracer->status != FETCH_DEFERRED)
		return tracer->status == FETCH_DONE ? VERDICT_PASS : VERDICT_FAIL;
	return keep_fetched(tracer, fetch);
}

__noinline int fetch_at_entry(uint32_t lane)
{
	struct tracer *tracer = tracer_get(lane);
	struct plan *plan = tracer ? plan_get(tracer->call.probe) : NULL;
	if (!plan)
		return VERDICT_FAIL;

	tracer->call.size = 0;
	tracer->call.string_room = plan->string_room;
	tracer->call.has_deferred = false;
	// A span must open now, since its end may come before this call returns.
	tracer->may_wait = plan->sees_return && plan->span_part != SPAN_START;
	for (uint64_t fetch = 0; fetch < FETCH_LIMIT && fetch < plan->fetch_count; fetch++) {
		tracer->step = plan->first_steps[fetch];
		int verdict = fetch_run(lane, fetch, plan->condition_count);
		if (verdict != VERDICT_PASS)
			return verdict;
	}
	return VERDICT_PASS;
}

// Goes on with the fetch whose bytes are at `at`, if it was deferred. Returns where the next one's
// are, or 0 if a condition does not hold.
__noinline int fetch_resume(uint32_t lane, uint64_t at, uint32_t conditions)
{
	struct tracer *tracer = tracer_get(lane);
	OPAQUE(at);
	if (!tracer || at > CALL_DATA_LIMIT)
		return 0;

	struct fetched *fetched = (struct fetched *)(tracer->call.data + at);
	if (fetched->status == FETCH_DEFERRED) {
		const uint64_t *variables = (uint64_t *)(fetched + 1);
		tracer->value = variables[0];
		tracer->length = variables[1];
		tracer->step = fetched->step;
		if (fetch_run(lane, fetched->fetch, conditions) != VERDICT_PASS)
			return 0;
	}
	return (int)(at + fetched_span(fetched->size));
}

__noinline int fetch_at_return(uint32_t lane)
{
	struct tracer *tracer = tracer_get(lane);
	struct plan *plan = tracer ? plan_get(tracer->call.probe) : NULL;
	if (!plan)
		return VERDICT_FAIL;

	tracer->may_wait = tracer->may_touch = false;
	uint32_t end = tracer->call.size, at = 0;
	for (int i = 0; i < FETCH_LIMIT && at < end; i++) {
		at = fetch_resume(lane, at, plan->condition_count);
		if (!at)
			return VERDICT_FAIL;
	}
	return VERDICT_PASS;
}
