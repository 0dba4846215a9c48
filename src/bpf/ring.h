// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The one ring that carries every record to user space, and the counters of what did not fit.
#pragma once

#include "bpf/kernel.h"
#include "bpf/records.h"

extern const volatile struct settings settings;

// In a time namespace, CLOCK_MONOTONIC is this far ahead of the kernel's own clock. Every time in a
// record is as emberline would read it.
extern volatile int64_t clock_offset_ns;

static __always_inline uint64_t now_ns(void)
{
	return bpf_ktime_get_ns() + clock_offset_ns;
}

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096); // set by user space
} ring __weak SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, KERNEL_COUNTER_COUNT);
	__type(key, uint32_t);
	__type(value, uint64_t);
} counters __weak SEC(".maps");

// Defines a per-CPU map of scratch memory, and NAME_get(lane) to look it up. User space sets the
// number of lanes. A program that always uses lane 0 needs a map of its own, or another program
// could interrupt it and overwrite the memory.
#define DEFINE_SCRATCH(name, value_type)                             \
	struct {                                                     \
		__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);             \
		__uint(max_entries, 1);                              \
		__uint(key_size, sizeof(uint32_t));                  \
		__uint(value_size, sizeof(value_type));              \
	} name##_scratch __weak SEC(".maps");                        \
	static __always_inline value_type *name##_get(uint32_t lane) \
	{                                                            \
		return bpf_map_lookup_elem(&name##_scratch, &lane);  \
	}

static __always_inline void counter_add(uint32_t counter, uint64_t amount)
{
	uint64_t *value = bpf_map_lookup_elem(&counters, &counter);
	if (value)
		__sync_fetch_and_add(value, amount);
}

static __always_inline uint64_t ring_used(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

// Bulk (stack copies) leaves a quarter of the ring to the records that matter more.
static __always_inline bool ring_has_room_for_bulk(void)
{
	return ring_used() < settings.ring_size / 4 * 3;
}

// User space looks at the ring a few times a second. Waking it costs far more than a record, so
// that is done only when it has something to do now, or when the ring is filling up.
static __always_inline bool ring_send(void *record, uint64_t size, bool is_urgent)
{
	bool wake = is_urgent || ring_used() > settings.ring_size / 4;
	return !bpf_ringbuf_output(&ring, record, size,
				   wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline void header_init(struct record_header *header, enum record_type type,
					const struct task_identity *who)
{
	header->type = type;
	header->source = 0;
	header->lane = 0;
	header->cpu = bpf_get_smp_processor_id();
	header->time_ns = now_ns();
	header->who = *who;
}
