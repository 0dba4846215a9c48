// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds a task by its TID, for the programs that user space runs on a thread of its choice. The
// oldest kernels that are supported have no helper for that.
#pragma once

#include "bpf/task.h"

// Finds a task by its number in the caller's PID namespace, in that namespace's radix tree.
static __always_inline struct task_struct *find_task(uint64_t tid)
{
	enum {
		NODE_TAG = 2,
		TAG_MASK = 3,
		SLOT_BITS = 6,
		MAX_HEIGHT = 5
	};

	struct task_struct *self = current_task();
	struct pid *own = BPF_CORE_READ(self, thread_pid);
	struct upid *innermost = pid_at_level(own, BPF_CORE_READ(own, level));
	char *entry = BPF_CORE_READ(innermost, ns, idr.idr_rt.xa_head);

	for (int i = 0; i < MAX_HEIGHT && ((uintptr_t)entry & TAG_MASK) == NODE_TAG; i++) {
		struct xa_node *node = (struct xa_node *)(entry - NODE_TAG);
		uint64_t slot = (tid >> BPF_CORE_READ(node, shift)) % (1 << SLOT_BITS);
		entry = read_pointer((char *)field_address(node, slots) + slot * sizeof(void *));
	}

	struct pid *pid = (struct pid *)entry;
	struct hlist_node *link = BPF_CORE_READ(pid, tasks[0].first);
	struct task_struct *task = enclosing(link, struct task_struct, pid_links);
	return link && task_tid(task) == tid ? task : NULL;
}
