#include "capture/perf/sampler.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "base/memory.h"
#include "base/procfs.h"
#include "capture/perf/perf_event.h"

#define EVENT_SOURCES "/sys/bus/event_source/devices"

struct sampler {
	struct event_spec spec;
	ARRAY(int) events; // for each CPU
};

int sampler_open_event(const struct event_spec *spec, size_t cpu)
{
	// Some PMUs answer for an offline CPU as if they did not exist.
	OWNED(free) char *online = procfs_read(ONLINE_CPUS_PATH);
	if (online && !cpu_list_has(online, cpu)) {
		errno = ENODEV;
		return -1;
	}
	struct perf_event_attr attributes = event_spec_for_cpu(spec, EVENT_SOURCES, cpu);
	return perf_event_open(&attributes, PERF_ANY_TASK, (int)cpu);
}

// Sets errno when it returns false.
static bool can_open(const struct event_spec *spec, size_t cpu_count)
{
	for (size_t cpu = 0; cpu < cpu_count; cpu++) {
		CLEANUP(close_fd) int fd = sampler_open_event(spec, cpu);
		if (fd < 0 && (errno != ENODEV || cpu == (size_t)sched_getcpu()))
			return false;
	}
	return true;
}

static struct ember_error *explain_refusal(const struct event_spec *spec, size_t cpu_count)
{
	int code = errno;
	OWNED(free) char *purpose = string_format("sample %s", spec->name);
	if (code == EPERM || code == EACCES || spec->attributes.type == PERF_TYPE_SOFTWARE)
		return perf_event_error(purpose);

	struct event_spec simpler = *spec;
	simpler.attributes.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
	simpler.attributes.branch_sample_type = 0;
	if (spec->attributes.branch_sample_type && can_open(&simpler, cpu_count))
		return error_new(
			ENOTSUP,
			"cannot record branches: this processor has no such branch records, or its hypervisor hides them; leave out --lbr");

	simpler.attributes.type = PERF_TYPE_HARDWARE;
	simpler.attributes.config = PERF_COUNT_HW_CPU_CYCLES;
	return error_new(ENOTSUP, "cannot %s: %s; use -e cpu-clock%s", purpose,
			 can_open(&simpler, cpu_count)
				 ? "this processor does not count it"
				 : "this machine exposes no hardware counters",
			 spec->attributes.branch_sample_type ? ", without --lbr" : "");
}

// The kernel lowers this limit by itself when samples take long, so the default gives way to it.
static struct ember_error *check_frequency(struct perf_event_attr *attributes, bool is_default)
{
	uint64_t limit = procfs_perf_limit("max_sample_rate", UINT64_MAX),
		 frequency = attributes->sample_freq;
	if (attributes->freq && frequency > limit && is_default)
		attributes->sample_freq = limit;
	else if (attributes->freq && frequency > limit)
		return error_new(EINVAL,
				 "cannot sample at %" PRIu64
				 " Hz: kernel.perf_event_max_sample_rate is %" PRIu64
				 "; give a lower frequency",
				 frequency, limit);
	return NULL;
}

struct ember_error *sampler_create(struct event_spec *spec, size_t cpu_count, struct sampler **ret)
{
	TRY(check_frequency(&spec->attributes, spec->has_default_rate));
	// A software event has no skid to lower, and older kernels refuse to attach to a precise
	// one.
	if (spec->attributes.type == PERF_TYPE_SOFTWARE) {
		spec->attributes.precise_ip = 0;
		spec->attributes.sample_type = 0;
	}
	while (!can_open(spec, cpu_count)) {
		// AMD's precise sampling has only a few events, and says of the rest that they do
		// not exist.
		if (!spec->attributes.precise_ip ||
		    (errno != EOPNOTSUPP && errno != EINVAL && errno != ENOENT))
			return explain_refusal(spec, cpu_count);
		spec->attributes.precise_ip--;
	}

	struct sampler *sampler = *ret = NEW(struct sampler);
	sampler->spec = *spec;
	while (cpu_count--)
		array_push(&sampler->events, -1);
	return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	array_each(fd, sampler->events)
		close_fd(fd);
	array_free(&sampler->events);
	free(sampler);
}

struct ember_error *sampler_start_cpu(struct sampler *sampler, size_t cpu, int program_fd,
				      int ring_fd)
{
	int *fd = &sampler->events.items[cpu];
	close_fd(fd);
	*fd = sampler_open_event(&sampler->spec, cpu);
	if (*fd < 0)
		return errno == ENODEV ? NULL
				       : error_errno("cannot sample %s on CPU %zu",
						     sampler->spec.name, cpu);

	if (ioctl(*fd, PERF_EVENT_IOC_SET_BPF, program_fd) == 0 &&
	    ioctl(*fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) == 0 &&
	    ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0) == 0)
		return NULL;
	if (errno == EPROTO)
		return error_new(
			EPROTO,
			"cannot attach to a precise event: the kernel lets BPF read stacks there only if the event "
			"saves whole call chains, and finds that this one does not; leave out :p");
	return error_errno("cannot attach the sampler to %s", sampler->spec.name);
}

struct ember_error *sampler_check_cpu(const struct sampler *sampler, size_t cpu)
{
	// A pinned event that has lost its counter reads as an empty file.
	uint64_t count;
	if (sampler->spec.attributes.pinned &&
	    read(sampler->events.items[cpu], &count, sizeof(count)) == 0)
		return error_new(
			EBUSY,
			"cannot count %s on CPU %zu: the processor has no counter free for it; stop other programs that hold some, sample fewer events, or use -e cpu-clock",
			sampler->spec.name, cpu);
	return NULL;
}
