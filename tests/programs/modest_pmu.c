// Preloaded, makes perf_event_open() refuse a precision above 1, as many processors do. With
// PRETEND_BRANCHES set, it also opens a dummy for an event with branch records.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	if (number == SYS_perf_event_open && ((struct perf_event_attr *)a)->precise_ip > 1) {
		errno = EOPNOTSUPP;
		return -1;
	}
	if (number == SYS_perf_event_open && ((struct perf_event_attr *)a)->branch_sample_type &&
	    getenv("PRETEND_BRANCHES"))
		return real(number,
			    &(struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
						       .size = PERF_ATTR_SIZE_VER0,
						       .config = PERF_COUNT_SW_DUMMY },
			    b, c, d, e, f);
	return real(number, a, b, c, d, e, f);
}
