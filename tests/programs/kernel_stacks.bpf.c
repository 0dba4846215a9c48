// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Takes one process's stacks with the kernel's own helpers, for tests to compare.
#include "kernel_stacks.h"

#include <bpf/bpf_helpers.h>

char LICENSE[] SEC("license") = "Dual MIT/GPL";

struct {
	__uint(type, BPF_MAP_TYPE_STACK_TRACE);
	__uint(max_entries, 4096);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, MAX_FRAMES * sizeof(__u64));
} by_id SEC(".maps");

struct results results;

SEC("perf_event")
int take(void *context)
{
	__u64 index = results.count;
	if (index >= MAX_SAMPLES)
		return 0;
	results.count = index + 1;

	struct taken *sample = &results.taken[index];
	sample->kernel_id = bpf_get_stackid(context, &by_id, 0);
	sample->kernel_size = bpf_get_stack(context, sample->kernel, sizeof(sample->kernel), 0);
	sample->user_size =
		bpf_get_stack(context, sample->user, sizeof(sample->user), BPF_F_USER_STACK);
	sample->located_size = bpf_get_stack(context, sample->located, sizeof(sample->located),
					     BPF_F_USER_STACK | BPF_F_USER_BUILD_ID);
	return 0;
}
