// Preloaded, has the kernel refuse any uprobe at the file offset in REFUSED_OFFSET.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>

// Not in older headers.
#define ATTACH_UPROBE_MULTI 48

struct uprobe_multi {
	uint32_t program, target, attach_type, flags;
	const char *path;
	const uint64_t *offsets, *reference_counters, *cookies;
	uint32_t count;
};

static bool is_refused(long number, long first, long second)
{
	uint64_t offset = strtoull(getenv("REFUSED_OFFSET") ?: "0", NULL, 0);
	if (number == SYS_perf_event_open)
		return ((struct perf_event_attr *)first)->config2 == offset;
	const struct uprobe_multi *link = (void *)second;
	if (number != SYS_bpf || first != BPF_LINK_CREATE ||
	    link->attach_type != ATTACH_UPROBE_MULTI)
		return false;
	for (uint32_t i = 0; link->offsets && i < link->count; i++)
		if (link->offsets[i] == offset)
			return true;
	return false;
}

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
	if (is_refused(number, a, b)) {
		errno = EOPNOTSUPP;
		return -1;
	}
	return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
}
