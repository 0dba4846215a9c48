// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The programs that have a standby: see standby.h. Both sides compile this file.
#pragma once

// X(constant, program, its tracepoint, the counter of what both may have missed). The standby's
// name is the program's, with "_standby" after it.
#define STANDBYS(X)                                                                   \
	X(STANDBY_FORK, on_fork, "sched_process_fork", COUNTER_EVENTS_MISSED)         \
	X(STANDBY_EXEC, on_exec, "sched_process_exec", COUNTER_EVENTS_MISSED)         \
	X(STANDBY_EXIT, on_exit, "sched_process_exit", COUNTER_EVENTS_MISSED)         \
	X(STANDBY_RENAME, on_rename, "task_rename", COUNTER_EVENTS_MISSED)            \
	X(STANDBY_SYSCALL_EXIT, on_syscall_exit, "sys_exit", COUNTER_SYSCALLS_MISSED) \
	X(STANDBY_SYSCALL_ENTRY, on_syscall_entry, "sys_enter", COUNTER_CALLS_MISSED) \
	X(STANDBY_SYSCALL_RETURN, on_syscall_return, "sys_exit", COUNTER_CALLS_MISSED)

enum standby {
#define X(constant, program, tracepoint, counter) constant,
	STANDBYS(X)
#undef X
	// The number of standbys.
	STANDBY_COUNT,
};

// The list ends with those for system calls, of which the last are attached with the probes.
#define FIRST_SYSCALL_STANDBY STANDBY_SYSCALL_EXIT
#define FIRST_PROBE_STANDBY STANDBY_SYSCALL_ENTRY

// A program can run twice at once on a CPU: for the kernel, and for its standby.
#define STANDBY_RUNS 2
