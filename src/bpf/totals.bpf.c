// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Adds up calls in the kernel, either for each probe or by key. totals.h explains the second.
#include "bpf/tracer.h"

#define WORDS_IN_BLOCK 16
#define BLOCK_SIZE (WORDS_IN_BLOCK * sizeof(uint64_t))

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1); // set by user space
	__type(key, uint32_t);
	__type(value, struct call_summary);
} summaries SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); // set by user space
	__type(key, struct total_key);
	__type(value, struct total);
} totals SEC(".maps");

// Set by user space.
volatile uint32_t summary_period, totals_generation;

__noinline int totals_add_to_summary(uint32_t lane)
{
	struct tracer *tracer = tracer_get(lane);
	if (!settings.probes_are_summed || !tracer)
		return 0;
	const struct call_record *call = &tracer->call;
	struct plan *plan = plan_get(call->probe);
	struct call_summary *summary = bpf_map_lookup_elem(&summaries, &(uint32_t){ call->probe });
	if (!plan || !summary)
		return 0;
	__sync_fetch_and_add(&summary->calls, 1);
	if (call->state != CALL_RETURNED)
		return 0;

	uint64_t duration = call->end_ns - call->start_ns, bucket = significant_bits(duration >> 1);
	OPAQUE(bucket);
	if (bucket >= SUMMARY_BUCKETS)
		bucket = SUMMARY_BUCKETS - 1;
	__sync_fetch_and_add(&summary->buckets[bucket], 1);
	__sync_fetch_and_add(&summary->total_ns, duration);
	uint32_t period = summary_period;
	if (duration > summary->longest_ns || summary->period != period)
		summary->longest_ns = duration;
	summary->period = period;

	uint64_t rest = (64 - plan->result_bits) & 63;
	int64_t result = (int64_t)(tracer->registers.value[REGISTER_RESULT] << rest) >> rest;
	if (plan->result_bits && result < 0 && result >= -LARGEST_ERRNO)
		__sync_fetch_and_add(&summary->errors, 1);
	return 0;
}

static __always_inline uint64_t rotate(uint64_t word, unsigned bits)
{
	return word << bits | word >> (64 - bits);
}

// Mixes a word into the lane's key, with one round of SipHash.
static __always_inline void key_add(struct tracer *tracer, uint64_t word)
{
	uint64_t *state = tracer->label.key.digest;
	uint64_t a = state[0], b = state[1], c = state[2], d = state[3] ^ word;
	a += b;
	b = rotate(b, 13) ^ a;
	c += d;
	d = rotate(d, 16) ^ c;
	a = rotate(a, 32) + d;
	c += b;
	state[0] = a ^ word;
	state[1] = rotate(b, 17) ^ c;
	state[2] = rotate(c, 32);
	state[3] = rotate(d, 21) ^ a;
}

// Mixes in the call's data from `at`, up to `end` or for one block.
__noinline int key_add_block(uint32_t lane, uint64_t at, uint64_t end)
{
	struct tracer *tracer = tracer_get(lane);
	uint64_t count = (end - at) / sizeof(uint64_t);
	OPAQUE(count);
	OPAQUE(at);
	if (!settings.probes_are_keyed || !tracer || at > CALL_DATA_LIMIT)
		return 0;
	const uint64_t *words = (const uint64_t *)(tracer->call.data + at);
	OPAQUE(words);
	for (uint64_t i = 0; i < WORDS_IN_BLOCK && i < count; i++)
		key_add(tracer, words[i]);
	return 0;
}

// Takes what one fetch gave into the key or the amounts. Returns where the next one's bytes are.
__noinline int key_add_fetched(uint32_t lane, uint64_t at)
{
	struct tracer *tracer = tracer_get(lane);
	struct plan *plan = tracer ? plan_get(tracer->call.probe) : NULL;
	OPAQUE(at);
	if (!settings.probes_are_keyed || !plan || at > CALL_DATA_LIMIT)
		return CALL_DATA_LIMIT;

	struct fetched *fetched = (struct fetched *)(tracer->call.data + at);
	uint64_t size = fetched->size, next = at + fetched_span(size);
	if (fetched->status == FETCH_DEFERRED)
		return (int)next;
	if (fetched->fetch == plan->addend.fetch || fetched->fetch == plan->measure.fetch) {
		uint64_t value = *(uint64_t *)(fetched + 1);
		if (size && fetched->fetch == plan->addend.fetch) {
			tracer->addend = value;
			tracer->label.key.has_addend = true;
		} else if (size) {
			tracer->label.key.bucket = bucket_of(value, plan->measure.is_signed);
		}
		return (int)next;
	}

	// The step and the padding may differ between equal values.
	fetched->step = 0;
	uint64_t last = next - sizeof(uint64_t);
	OPAQUE(last);
	if (size % sizeof(uint64_t) && last <= CALL_DATA_LIMIT)
		*(uint64_t *)(tracer->call.data + last) &=
			(1ULL << size % sizeof(uint64_t) * 8) - 1;
	for (uint64_t done = 0; done < CALL_DATA_LIMIT && at + done < next; done += BLOCK_SIZE)
		key_add_block(lane, at + done, next);
	return (int)next;
}

// Mixes in the parts of the key that are not values of the probe.
static __always_inline void key_add_context(struct tracer *tracer)
{
	uint64_t *comm = (uint64_t *)tracer->label.comm;
	if (settings.key_parts & KEY_PID)
		key_add(tracer, tracer->who.pid);
	if (settings.key_parts & KEY_TID)
		key_add(tracer, tracer->who.tid);
	if (settings.key_parts & (KEY_COMM | KEY_PROGRAM))
		bpf_get_current_comm(comm, TASK_NAME_SIZE);

	uint64_t program = 0;
	if (settings.key_parts & KEY_PROGRAM) {
		struct task_state *state = scope_lookup(current_task());
		program = state ? state->program_digest : 0;
		key_add(tracer,
			program ?: digest_add(tracer->who.pid, tracer->who.process_start_ns));
	}
	// The program of a kernel thread is its name, which may change.
	if ((settings.key_parts & KEY_COMM) || ((settings.key_parts & KEY_PROGRAM) && !program)) {
		key_add(tracer, comm[0]);
		key_add(tracer, comm[1]);
	}
}

// Sends the lane's call with its label. Returns whether the ring had room.
static __always_inline bool send_labelled(struct tracer *tracer, bool is_counted)
{
	struct call_record *call = &tracer->call;
	uint64_t size = call->size;
	OPAQUE(size);
	if (size > CALL_DATA_LIMIT + STRING_LIMIT - sizeof(tracer->label))
		return false;
	tracer->label.is_counted = is_counted;
	*(struct total_label *)(call->data + size) = tracer->label;
	header_init(&call->header, RECORD_CALL, &tracer->who);
	return ring_send(call, offsetof(struct call_record, data) + size + sizeof(tracer->label),
			 false);
}

static __always_inline struct total *obtain_total(const struct total_key *key)
{
	struct total *total = bpf_map_lookup_elem(&totals, key);
	if (total)
		return total;
	// If another CPU adds it first, this fails, and the lookup still finds it.
	bpf_map_update_elem(&totals, key, &(struct total){ 0 }, BPF_NOEXIST);
	return bpf_map_lookup_elem(&totals, key);
}

__noinline int totals_add_by_key(uint32_t lane)
{
	struct tracer *tracer = tracer_get(lane);
	struct plan *plan = tracer ? plan_get(tracer->call.probe) : NULL;
	if (!settings.probes_are_keyed || !plan)
		return 0;

	struct call_record *call = &tracer->call;
	struct total_key *key = &tracer->label.key;
	for (int i = 0; i < KEY_DIGEST_WORDS; i++)
		key->digest[i] = settings.key_seed[i];
	key->probe = call->probe;
	key->generation = totals_generation;
	key_add_context(tracer);
	// Only user space will know what such a stack is.
	if ((settings.key_parts & KEY_STACK) && call->stack_id &&
	    !(call->stack_id & STACK_IS_SHARED)) {
		if (send_labelled(tracer, false))
			return 0;
		counter_add(COUNTER_CALL_STACKS_LOST, 1);
		call->stack_id = STACK_WAS_LOST;
	}
	if (settings.key_parts & KEY_STACK)
		key_add(tracer, call->stack_id);

	uint64_t duration = call->end_ns - call->start_ns;
	bool has_duration = call->state == CALL_RETURNED;
	key->has_addend = has_duration && plan->addend.fetch == FETCH_OF_DURATION;
	tracer->addend = key->has_addend ? duration : 0;
	key->bucket = has_duration && plan->measure.fetch == FETCH_OF_DURATION
			      ? bucket_of(duration, false)
			      : NO_BUCKET;
	for (uint32_t i = 0, at = 0; i < 2 * FETCH_LIMIT && at < call->size; i++)
		at = key_add_fetched(lane, at);

	struct total *total = obtain_total(key);
	if (!total) {
		counter_add(COUNTER_CALLS_WITHOUT_KEY, 1);
		return 0;
	}
	__sync_fetch_and_add(&total->count, 1);
	if (tracer->addend)
		__sync_fetch_and_add(&total->sum, tracer->addend);
	// If the ring is full, the next call with this key tries again.
	if (!total->has_example && send_labelled(tracer, true))
		total->has_example = true;
	return 0;
}
