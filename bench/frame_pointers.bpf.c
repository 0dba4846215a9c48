// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The least that a profiler can do for a sample: it has the kernel follow the frame pointers, and
// sends the addresses with a time and a thread. sample_cost.py compares emberline with it.
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#define MAX_DEPTH 127

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct sample {
	__u64 time_ns, thread;
	__u64 frames[MAX_DEPTH];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct sample);
} scratch SEC(".maps");

// Nothing reads this, so it has room for a whole measurement.
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 16 << 20);
} ring SEC(".maps");

SEC("perf_event")
int on_tick(void *context)
{
	struct sample *sample = bpf_map_lookup_elem(&scratch, &(__u32){ 0 });
	if (!sample)
		return 0;
	sample->time_ns = bpf_ktime_get_ns();
	sample->thread = bpf_get_current_pid_tgid();
	long size =
		bpf_get_stack(context, sample->frames, sizeof(sample->frames), BPF_F_USER_STACK);
	if (size > 0 && size <= (long)sizeof(sample->frames))
		bpf_ringbuf_output(&ring, sample, __builtin_offsetof(struct sample, frames) + size,
				   BPF_RB_NO_WAKEUP);
	return 0;
}
