#include "capture/perf_event.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "capture/privileges.h"
#include "capture/procfs.h"

struct ember_error *perf_events_open(struct perf_event_attr *attributes, size_t cpu_count,
				     const char *purpose, int **ret)
{
	CLEANUP(perf_events_close) int *events = NULL;
	attributes->size = sizeof(*attributes);
	for (size_t cpu = 0; cpu < cpu_count; cpu++) {
		int fd = (int)syscall(SYS_perf_event_open, attributes, -1, cpu, -1,
				      PERF_FLAG_FD_CLOEXEC);
		if (fd < 0 && (errno == EPERM || errno == EACCES))
			return privileges_error(purpose);
		if (fd < 0 && errno != ENODEV)
			return error_errno("cannot %s on CPU %zu", purpose, cpu);
		arrput(events, fd);
	}
	*ret = TAKE(events);
	return NULL;
}

void perf_events_close(int **events)
{
	array_each(fd, *events)
		close_fd(fd);
	arrfree(*events);
}

struct ember_error *perf_events_sample(int program_fd, uint64_t frequency, size_t cpu_count,
				       int **ret)
{
	OWNED_ARRAY char *limit = procfs_read("/proc/sys/kernel/perf_event_max_sample_rate");
	if (limit && frequency > strtoull(limit, NULL, 10))
		return error_new(EINVAL,
				 "cannot sample at %" PRIu64
				 " Hz: kernel.perf_event_max_sample_rate is "
				 "%llu; give a lower -F",
				 frequency, strtoull(limit, NULL, 10));

	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.freq = true,
		.sample_freq = frequency,
		.disabled = true,
	};
	CLEANUP(perf_events_close) int *events = NULL;
	TRY(perf_events_open(&attributes, cpu_count, "sample cpu-clock", &events));
	array_each(fd, events)
		if (*fd >= 0 && (ioctl(*fd, PERF_EVENT_IOC_SET_BPF, program_fd) < 0 ||
				 ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0) < 0))
			return error_errno("cannot attach the sampler to cpu-clock");
	*ret = TAKE(events);
	return NULL;
}
