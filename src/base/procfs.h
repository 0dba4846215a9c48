// Reads /proc and /sys: settings, and processes that were running before they came into scope.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"

// Returns the text of a whole file, which the caller frees, or NULL.
char *procfs_read(const char *format, ...) __attribute__((format(printf, 1, 2)));

// The bytes of /proc/PID/NAME, which may hold NULs, and one more NUL. It is empty on failure.
struct char_array procfs_read_list(pid_t pid, const char *name);

// The number in kernel.perf_event_NAME, or `otherwise`.
uint64_t procfs_perf_limit(const char *name, uint64_t otherwise);

// Whether a list such as "0-3,8,10-11", which may be NULL, has `cpu`.
bool cpu_list_has(const char *list, size_t cpu);

// Lists the online CPUs in that form.
#define ONLINE_CPUS_PATH "/sys/devices/system/cpu/online"

// Returns the target of /proc/PID/NAME, which the caller frees, or NULL.
char *procfs_link(pid_t pid, const char *name);

// Returns the first number of a line of /proc/PID/status, such as "PPid", or 0.
uint64_t procfs_status(pid_t pid, const char *field);

// A thread whose /proc entries describe the process. Those of the leader are empty once it has
// exited.
pid_t procfs_live_thread(pid_t pid);

struct pid_array procfs_processes(void);
struct pid_array procfs_threads(pid_t pid);

// A line of /proc/PID/maps.
struct mapping_report {
	uint32_t pid;
	uint64_t start, end, file_offset;
	uint64_t device, inode;
	const char *path;
};

void procfs_each_code_mapping(pid_t pid, void (*visit)(void *, const struct mapping_report *),
			      void *context);
