// The perf records that say what is mapped where, merged from all CPUs into time order.
//
// They come from the whole machine. The consumer ignores those of processes outside the scope.
#pragma once

#include "base/error.h"
#include "capture/counters.h"
#include "capture/mapping_report.h"

struct sideband_sink {
	void *context;
	void (*mapped)(void *context, const struct mapping_report *report);
	// The process has a new, empty address space. Its mappings come before BPF reports the
	// exec.
	void (*exec_began)(void *context, uint32_t pid);
	void (*kernel_code)(void *context, uint64_t address, uint32_t size, const char *name);
	void (*lost)(void *context, uint32_t cpu, uint64_t count);
};

struct sideband;

// Makes `epoll_fd` readable when a CPU's ring is filling up.
struct ember_error *sideband_create(size_t cpu_count, int epoll_fd,
				    const struct sideband_sink *sink, struct sideband **ret);
void sideband_destroy(struct sideband *sideband);

// Delivers every record up to `time_ns`, which must not be in the future.
void sideband_advance(struct sideband *sideband, int64_t time_ns);
