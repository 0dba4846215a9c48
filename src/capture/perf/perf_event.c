#include "capture/perf/perf_event.h"

#include <errno.h>
#include <sys/syscall.h>
#include <time.h>

#include "capture/loader/privileges.h"

int perf_event_open(const struct perf_event_attr *attributes, pid_t task, int cpu)
{
	struct perf_event_attr timed = *attributes;
	timed.size = sizeof(timed);
	timed.sample_type |= PERF_SAMPLE_TIME;
	timed.sample_id_all = true;
	timed.use_clockid = true;
	timed.clockid = CLOCK_MONOTONIC;
	return (int)syscall(SYS_perf_event_open, &timed, task, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

struct ember_error *perf_event_error(const char *purpose)
{
	return errno == EPERM || errno == EACCES ? privileges_error(purpose)
						 : error_errno("cannot %s", purpose);
}
