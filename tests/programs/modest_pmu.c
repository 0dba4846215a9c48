// Preloaded, makes perf_event_open() refuse a precision above 1, as many processors do. With
// PRETEND_BRANCHES set, it also opens a dummy for an event with branch records. With PRETEND_AMD,
// it has no precise hardware events, and opens a dummy for the others. With TELL_BRANCHES, it
// prints whose branches are asked for.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	const struct perf_event_attr *event = number == SYS_perf_event_open ? (void *)a : NULL;
	int is_amds = event && event->type == PERF_TYPE_HARDWARE && getenv("PRETEND_AMD");
	if (event && event->precise_ip > !is_amds) {
		errno = is_amds ? ENOENT : EOPNOTSUPP;
		return -1;
	}
	if (event && event->branch_sample_type && getenv("TELL_BRANCHES"))
		dprintf(2, "branches:%s%s\n",
			event->branch_sample_type & PERF_SAMPLE_BRANCH_USER ? " user" : "",
			event->branch_sample_type & PERF_SAMPLE_BRANCH_KERNEL ? " kernel" : "");
	if (is_amds || (event && event->branch_sample_type && getenv("PRETEND_BRANCHES")))
		return real(number,
			    &(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
						       .size = sizeof(*event),
						       .config = PERF_COUNT_SW_DUMMY,
						       .sample_type = event->sample_type &
								      PERF_SAMPLE_TIME,
						       .sample_id_all = 1,
						       .use_clockid = 1,
						       .clockid = event->clockid },
			    b, c, d, e, f);
	return real(number, a, b, c, d, e, f);
}
