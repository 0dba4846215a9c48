#include "capture/sampling.h"

#include <fcntl.h>
#include <linux/capability.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "capture/privileges.h"
#include "capture/sampler.h"
#include "capture/samples.h"
#include "capture/sideband.h"

#define TRIM_INTERVAL SECOND
#define CPU_CHECK_INTERVAL (SECOND / 2)

struct sampling {
	const struct capture_sink *sink;
	struct cpu_counters *counters;
	struct programs *programs;
	struct files *files;

	struct event_spec event;
	char *notice;
	struct sideband *sideband;
	struct sampler *sampler; // NULL once stopped, or if only probes take stacks
	bool is_stopped;
	const struct settings *settings;
	struct samples *samples;
	int online_fd; // kept open, since opening costs ten times what reading does
	char online_cpus[256]; // the beginning of that list
	int64_t trimmed_ns, cpus_checked_ns;
};

DEFINE_OWNED(struct sampling *, sampling_destroy)

static void on_kernel_code(void *context, uint64_t address, uint32_t size, const char *name)
{
	struct sampling *sampling = context;
	sampling->sink->kernel_code(sampling->sink->context, address, size, name);
}

static void on_notices_lost(void *context, uint32_t cpu, uint64_t count)
{
	struct sampling *sampling = context;
	sampling->counters[cpu].value[COUNTER_KERNEL_SYMBOLS_LOST] += count;
}

static void on_throttled(void *context, uint32_t cpu)
{
	struct sampling *sampling = context;
	sampling->counters[cpu].value[COUNTER_THROTTLES]++;
}

static struct ember_error *choose_event(struct sampling *sampling,
					const struct ember_capture_options *options,
					struct settings *settings)
{
	const struct perf_event_attr *attributes = &sampling->event.attributes;
	TRY(event_spec_parse(options, &sampling->event));
	OWNED(free) char *wanted = event_spec_describe(&sampling->event);
	TRY(sampler_create(&sampling->event, arrlenu(sampling->counters), &sampling->sampler));
	OWNED(free) char *granted = event_spec_describe(&sampling->event);
	if (strcmp(wanted, granted) != 0)
		sampling->notice = string_format(
			"%s is more precise than this machine can be, so %s is sampled", wanted,
			granted);
	else if (sampling->event.has_default_rate && attributes->freq &&
		 attributes->sample_freq < DEFAULT_FREQUENCY)
		sampling->notice = string_format(
			"sampling at %u Hz, all that kernel.perf_event_max_sample_rate allows",
			(unsigned)attributes->sample_freq);
	else if ((options->pid_count || options->cgroup || options->all_processes) &&
		 !privileges_include(CAP_SYS_PTRACE))
		sampling->notice = string_copy(
			"without CAP_SYS_PTRACE, other users' running processes have no stacks");

	settings->period_varies = attributes->freq && !event_spec_is_clock(&sampling->event);
	settings->is_precise = attributes->precise_ip;
	settings->with_branches = attributes->branch_sample_type;
	// A clock runs on in an excluded mode, and other events change their period to hold a
	// frequency. Reading a precise counter within its NMI makes some kernels switch the PMU on
	// there.
	settings->estimates_skips =
		event_spec_is_clock(&sampling->event)
			? !attributes->exclude_user && !attributes->exclude_kernel
			: !attributes->freq && !attributes->precise_ip;
	return NULL;
}

static struct ember_error *start_cpu(struct sampling *sampling, size_t cpu)
{
	int ring_fd = sideband_ring_fd(sampling->sideband, cpu);
	if (!sampling->sampler || ring_fd < 0)
		return NULL;
	return sampler_start_cpu(sampling->sampler, cpu, programs_sampler_fd(sampling->programs),
				 ring_fd);
}

// Starts to watch and sample each CPU that is online and lacks our events.
static struct ember_error *cover_cpus(struct sampling *sampling)
{
	bool is_late = sampling->cpus_checked_ns;
	sampling->cpus_checked_ns = monotonic_ns();
	for (size_t cpu = 0; cpu < arrlenu(sampling->counters); cpu++) {
		int ring_fd;
		TRY(sideband_watch_cpu(sampling->sideband, cpu, &ring_fd));
		if (sampling->sampler && ring_fd < 0 &&
		    sideband_ring_fd(sampling->sideband, cpu) >= 0)
			TRY(sampler_check_cpu(sampling->sampler, cpu));
		if (ring_fd < 0 || !is_late)
			continue;
		sampling->counters[cpu].value[COUNTER_CPUS_JOINED]++;
		TRY(start_cpu(sampling, cpu));
	}
	return NULL;
}

// Asking each CPU interrupts it, so that is done seldom, unless the list of them has changed.
static bool should_check_cpus(struct sampling *sampling, int64_t now_ns)
{
	char online[sizeof(sampling->online_cpus)] = "";
	bool has_changed = pread(sampling->online_fd, online, sizeof(online) - 1, 0) > 0 &&
			   strcmp(online, sampling->online_cpus) != 0;
	memcpy(sampling->online_cpus, online, sizeof(online));
	return has_changed || now_ns - sampling->cpus_checked_ns > CPU_CHECK_INTERVAL;
}

struct ember_error *sampling_create(const struct ember_capture_options *options,
				    const struct capture_sink *sink, struct cpu_counters *counters,
				    int epoll_fd, struct settings *settings, struct sampling **ret)
{
	OWNED(sampling_destroy) struct sampling *sampling = NEW(struct sampling);
	sampling->online_fd = open(ONLINE_CPUS_PATH, O_RDONLY | O_CLOEXEC);
	sampling->sink = sink;
	sampling->counters = counters;
	uint64_t depth_limit = procfs_perf_limit("max_stack", KERNEL_MAX_DEPTH);
	settings->kernel_depth_limit =
		depth_limit < KERNEL_MAX_DEPTH ? (uint32_t)depth_limit : KERNEL_MAX_DEPTH;
	sampling->settings = settings;
	if (!options->no_samples)
		TRY(choose_event(sampling, options, settings));

	struct sideband_sink listener = { sampling, on_kernel_code, on_throttled, on_notices_lost };
	sampling->sideband = sideband_create(arrlenu(counters), epoll_fd, &listener);
	TRY(cover_cpus(sampling));
	*ret = TAKE(sampling);
	return NULL;
}

void sampling_destroy(struct sampling *sampling)
{
	if (!sampling)
		return;
	sampler_destroy(sampling->sampler);
	sideband_destroy(sampling->sideband);
	samples_destroy(sampling->samples);
	close_fd(&sampling->online_fd);
	free(sampling->notice);
	free(sampling);
}

const struct event_spec *sampling_event(const struct sampling *sampling)
{
	return sampling->sampler ? &sampling->event : NULL;
}

const char *sampling_notice(const struct sampling *sampling)
{
	return sampling->notice;
}

void sampling_connect(struct sampling *sampling, struct programs *programs,
		      struct processes *processes, struct files *files)
{
	sampling->programs = programs;
	sideband_set_clock_offset(sampling->sideband, programs_clock_offset_ns(programs));
	sampling->files = files;
	sampling->samples = samples_create(programs, processes, files, sampling->sink,
					   sampling->counters, sampling->settings);
}

struct ember_error *sampling_start(struct sampling *sampling)
{
	for (size_t cpu = 0; cpu < arrlenu(sampling->counters); cpu++)
		TRY(start_cpu(sampling, cpu));
	return NULL;
}

void sampling_stop(struct sampling *sampling)
{
	sampler_destroy(TAKE(sampling->sampler));
	sampling->is_stopped = true;
}

bool sampling_handle(struct sampling *sampling, const struct record_header *header, size_t size)
{
	sideband_advance(sampling->sideband, (int64_t)header->time_ns);
	return samples_handle(sampling->samples, header, size);
}

void sampling_advance(struct sampling *sampling, int64_t time_ns)
{
	sideband_advance(sampling->sideband, time_ns);
}

bool sampling_work_ahead(struct sampling *sampling)
{
	return samples_work_ahead(sampling->samples);
}

struct ember_error *sampling_maintain(struct sampling *sampling)
{
	int64_t now = monotonic_ns();
	if (now - sampling->trimmed_ns > TRIM_INTERVAL) {
		sampling->trimmed_ns = now;
		samples_trim(sampling->samples);
		files_trim(sampling->files);
	}
	return !sampling->is_stopped && should_check_cpus(sampling, now) ? cover_cpus(sampling)
									 : NULL;
}
