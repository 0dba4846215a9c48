// Preloaded, makes perf_event_open() refuse a precision above 1, as many processors do.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	if (number == SYS_perf_event_open && ((struct perf_event_attr *)a)->precise_ip > 1) {
		errno = EOPNOTSUPP;
		return -1;
	}
	return real(number, a, b, c, d, e, f);
}
