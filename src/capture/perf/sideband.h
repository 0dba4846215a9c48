// What perf events say besides their samples, merged from all CPUs into time order: that the kernel
// has made or freed code of its own, such as a BPF program, and that it has throttled sampling.
#pragma once

#include "base/error.h"
#include "model/counters.h"

struct sideband_sink {
	void *context;
	void (*kernel_code)(void *context, uint64_t address, uint32_t size, const char *name);
	void (*throttled)(void *context, uint32_t cpu);
	void (*lost)(void *context, uint32_t cpu, uint64_t count);
};

struct sideband;

// Makes `epoll_fd` readable when a CPU's ring is filling up. Watches no CPU yet.
struct sideband *sideband_create(size_t cpu_count, int epoll_fd, const struct sideband_sink *sink);
void sideband_destroy(struct sideband *sideband);

// Perf records have the times of the kernel, and not those of our time namespace.
void sideband_set_clock_offset(struct sideband *sideband, int64_t offset_ns);

// Starts to watch a CPU that has come online, or has been offline since it was last watched. Gives
// the descriptor whose ring other events of that CPU may share, or -1 if there was nothing to do.
struct ember_error *sideband_watch_cpu(struct sideband *sideband, size_t cpu, int *ret_fd);

// That descriptor, or -1 for a CPU that is not watched.
int sideband_ring_fd(const struct sideband *sideband, size_t cpu);

// Delivers every record up to `time_ns`, which must not be in the future.
void sideband_advance(struct sideband *sideband, int64_t time_ns);
