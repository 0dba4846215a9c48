// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Reads who a task is and what it has used.
#pragma once

#include "bpf/ring.h"

#define MAX_PID_NAMESPACE_DEPTH 32
#define MAX_CGROUP_DEPTH 32

static __always_inline struct upid *pid_at_level(struct pid *pid, unsigned level)
{
	return (struct upid *)((char *)pid + field_offset(struct pid, numbers) +
			       (size_t)level * bpf_core_type_size(struct upid));
}

// The number of `pid` in emberline's PID namespace, or 0 if it has none there.
static __noinline uint32_t pid_number(struct pid *pid)
{
	unsigned deepest = BPF_CORE_READ(pid, level);
	for (unsigned level = 0; level <= MAX_PID_NAMESPACE_DEPTH; level++) {
		// Newer compilers would merge the two limits into one that is not a constant, and
		// the verifier of Linux 6.1 and older could not see that the loop ends.
		barrier_var(deepest);
		if (level > deepest)
			break;
		struct upid *upid = pid_at_level(pid, level);
		if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

static __always_inline uint32_t task_tid(struct task_struct *task)
{
	return pid_number(BPF_CORE_READ(task, thread_pid));
}

// 0 if it is running, or waiting for a CPU.
static __always_inline uint32_t task_run_state(struct task_struct *task)
{
	struct task_struct___5_10 *old = (void *)task;
	return bpf_core_field_exists(task->__state) ? BPF_CORE_READ(task, __state)
						    : BPF_CORE_READ(old, state);
}

static __always_inline uint64_t task_start_ns(struct task_struct *task)
{
	return BPF_CORE_READ(task, start_time) + clock_offset_ns;
}

static __always_inline void task_identify(struct task_struct *task, struct task_identity *who)
{
	// A thread that execs takes over the leader's PID and start time, so these never change.
	struct task_struct *leader = BPF_CORE_READ(task, group_leader);
	who->task = (uint64_t)task;
	who->process_start_ns = task_start_ns(leader);
	who->pid = task_tid(leader);
	who->tid = task == leader ? who->pid : task_tid(task);
}

static __noinline bool task_is_in_cgroup(struct task_struct *task)
{
	struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
	for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

static __always_inline uint64_t task_cgroup_id(struct task_struct *task)
{
	return BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
}

static __always_inline uint32_t task_mount_namespace(struct task_struct *task)
{
	return BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
}

static __noinline uint32_t pipe_number(struct file **descriptor)
{
	struct file *file = read_pointer(descriptor);
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	return (BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFIFO ? BPF_CORE_READ(inode, i_ino) : 0;
}

// The file of a descriptor, or NULL.
static __always_inline struct file *task_file(struct task_struct *task, uint32_t descriptor)
{
	struct fdtable *table = BPF_CORE_READ(task, files, fdt);
	return descriptor < BPF_CORE_READ(table, max_fds)
		       ? read_pointer(BPF_CORE_READ(table, fd) + descriptor)
		       : NULL;
}

static __always_inline void task_read_pipes(struct task_struct *task, struct pipes *pipes)
{
	struct file **descriptors = BPF_CORE_READ(task, files, fdt, fd);
	pipes->input = pipe_number(descriptors);
	pipes->output = pipe_number(descriptors + 1);
}

#define READ_IF_CONFIGURED(task, field) \
	(bpf_core_field_exists((task)->field) ? BPF_CORE_READ(task, field) : 0)

static __always_inline void task_read_usage(struct task_struct *task, struct usage *usage)
{
	usage->cpu_ns = BPF_CORE_READ(task, se.sum_exec_runtime);
	usage->user_tick_ns = BPF_CORE_READ(task, utime);
	usage->system_tick_ns = BPF_CORE_READ(task, stime);
	usage->runnable_ns = READ_IF_CONFIGURED(task, sched_info.run_delay);
	usage->minor_faults = BPF_CORE_READ(task, min_flt);
	usage->major_faults = BPF_CORE_READ(task, maj_flt);
	usage->voluntary_switches = BPF_CORE_READ(task, nvcsw);
	usage->involuntary_switches = BPF_CORE_READ(task, nivcsw);
	usage->read_bytes = READ_IF_CONFIGURED(task, ioac.rchar);
	usage->written_bytes = READ_IF_CONFIGURED(task, ioac.wchar);
	usage->storage_read_bytes = READ_IF_CONFIGURED(task, ioac.read_bytes);
	usage->storage_written_bytes = READ_IF_CONFIGURED(task, ioac.write_bytes);
}
