#include "capture/stacks/stack_capture.h"

#include <fcntl.h>
#include <linux/capability.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "capture/loader/privileges.h"
#include "capture/perf/sampler.h"
#include "capture/perf/sideband.h"
#include "capture/stacks/stack_assembler.h"

#define TRIM_INTERVAL SECOND
#define CPU_CHECK_INTERVAL (SECOND / 2)

struct stack_capture {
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
	struct stack_assembler *assembler;
	int online_fd; // kept open, since opening costs ten times what reading does
	char online_cpus[256]; // the beginning of that list
	int64_t trimmed_ns, cpus_checked_ns;
};

DEFINE_OWNED(struct stack_capture *, stack_capture_destroy)

static void on_kernel_code(void *context, uint64_t address, uint32_t size, const char *name)
{
	struct stack_capture *stacks = context;
	stacks->sink->kernel_code(stacks->sink->context, address, size, name);
}

static void on_notices_lost(void *context, uint32_t cpu, uint64_t count)
{
	struct stack_capture *stacks = context;
	stacks->counters[cpu].value[COUNTER_KERNEL_SYMBOLS_LOST] += count;
}

static void on_throttled(void *context, uint32_t cpu)
{
	struct stack_capture *stacks = context;
	stacks->counters[cpu].value[COUNTER_THROTTLES]++;
}

static struct ember_error *choose_event(struct stack_capture *stacks,
					const struct ember_capture_options *options,
					struct settings *settings)
{
	const struct perf_event_attr *attributes = &stacks->event.attributes;
	TRY(event_spec_parse(options, &stacks->event));
	OWNED(free) char *wanted = event_spec_describe(&stacks->event);
	TRY(sampler_create(&stacks->event, arrlenu(stacks->counters), &stacks->sampler));
	OWNED(free) char *granted = event_spec_describe(&stacks->event);
	if (strcmp(wanted, granted) != 0)
		stacks->notice = string_format(
			"%s is more precise than this machine can be, so %s is sampled", wanted,
			granted);
	else if (stacks->event.has_default_rate && attributes->freq &&
		 attributes->sample_freq < DEFAULT_FREQUENCY)
		stacks->notice = string_format(
			"sampling at %u Hz, all that kernel.perf_event_max_sample_rate allows",
			(unsigned)attributes->sample_freq);
	else if ((options->pid_count || options->cgroup || options->all_processes) &&
		 !privileges_include(CAP_SYS_PTRACE))
		stacks->notice = string_copy(
			"without CAP_SYS_PTRACE, other users' running processes have no stacks");

	settings->period_varies = attributes->freq && !event_spec_is_clock(&stacks->event);
	settings->is_precise = attributes->precise_ip;
	settings->with_branches = attributes->branch_sample_type;
	// A clock runs on in an excluded mode, and other events change their period to hold a
	// frequency. Reading a precise counter within its NMI makes some kernels switch the PMU on
	// there.
	settings->estimates_skips =
		event_spec_is_clock(&stacks->event)
			? !attributes->exclude_user && !attributes->exclude_kernel
			: !attributes->freq && !attributes->precise_ip;
	return NULL;
}

static struct ember_error *start_cpu(struct stack_capture *stacks, size_t cpu)
{
	int ring_fd = sideband_ring_fd(stacks->sideband, cpu);
	if (!stacks->sampler || ring_fd < 0)
		return NULL;
	return sampler_start_cpu(stacks->sampler, cpu, programs_sampler_fd(stacks->programs),
				 ring_fd);
}

// Starts to watch and sample each CPU that is online and lacks our events.
static struct ember_error *cover_cpus(struct stack_capture *stacks)
{
	bool is_late = stacks->cpus_checked_ns;
	stacks->cpus_checked_ns = monotonic_ns();
	for (size_t cpu = 0; cpu < arrlenu(stacks->counters); cpu++) {
		int ring_fd;
		TRY(sideband_watch_cpu(stacks->sideband, cpu, &ring_fd));
		if (stacks->sampler && ring_fd < 0 && sideband_ring_fd(stacks->sideband, cpu) >= 0)
			TRY(sampler_check_cpu(stacks->sampler, cpu));
		if (ring_fd < 0 || !is_late)
			continue;
		stacks->counters[cpu].value[COUNTER_CPUS_JOINED]++;
		TRY(start_cpu(stacks, cpu));
	}
	return NULL;
}

// Asking each CPU interrupts it, so that is done seldom, unless the list of them has changed.
static bool should_check_cpus(struct stack_capture *stacks, int64_t now_ns)
{
	char online[sizeof(stacks->online_cpus)] = "";
	bool has_changed = pread(stacks->online_fd, online, sizeof(online) - 1, 0) > 0 &&
			   strcmp(online, stacks->online_cpus) != 0;
	memcpy(stacks->online_cpus, online, sizeof(online));
	return has_changed || now_ns - stacks->cpus_checked_ns > CPU_CHECK_INTERVAL;
}

struct ember_error *stack_capture_create(const struct ember_capture_options *options,
					 const struct capture_sink *sink,
					 struct cpu_counters *counters, int epoll_fd,
					 struct settings *settings, struct stack_capture **ret)
{
	OWNED(stack_capture_destroy) struct stack_capture *stacks = NEW(struct stack_capture);
	stacks->online_fd = open(ONLINE_CPUS_PATH, O_RDONLY | O_CLOEXEC);
	stacks->sink = sink;
	stacks->counters = counters;
	uint64_t depth_limit = procfs_perf_limit("max_stack", KERNEL_MAX_DEPTH);
	settings->kernel_depth_limit =
		depth_limit < KERNEL_MAX_DEPTH ? (uint32_t)depth_limit : KERNEL_MAX_DEPTH;
	stacks->settings = settings;
	if (!options->no_samples)
		TRY(choose_event(stacks, options, settings));

	struct sideband_sink listener = { stacks, on_kernel_code, on_throttled, on_notices_lost };
	stacks->sideband = sideband_create(arrlenu(counters), epoll_fd, &listener);
	TRY(cover_cpus(stacks));
	*ret = TAKE(stacks);
	return NULL;
}

void stack_capture_destroy(struct stack_capture *stacks)
{
	if (!stacks)
		return;
	sampler_destroy(stacks->sampler);
	sideband_destroy(stacks->sideband);
	stack_assembler_destroy(stacks->assembler);
	close_fd(&stacks->online_fd);
	free(stacks->notice);
	free(stacks);
}

const struct event_spec *stack_capture_event(const struct stack_capture *stacks)
{
	return stacks->sampler ? &stacks->event : NULL;
}

const char *stack_capture_notice(const struct stack_capture *stacks)
{
	return stacks->notice;
}

void stack_capture_connect(struct stack_capture *stacks, struct programs *programs,
			   struct processes *processes, struct files *files)
{
	stacks->programs = programs;
	sideband_set_clock_offset(stacks->sideband, programs_clock_offset_ns(programs));
	stacks->files = files;
	stacks->assembler = stack_assembler_create(programs, processes, files, stacks->sink,
						   stacks->counters, stacks->settings);
}

struct ember_error *stack_capture_start(struct stack_capture *stacks)
{
	for (size_t cpu = 0; cpu < arrlenu(stacks->counters); cpu++)
		TRY(start_cpu(stacks, cpu));
	return NULL;
}

void stack_capture_stop(struct stack_capture *stacks)
{
	sampler_destroy(TAKE(stacks->sampler));
	stacks->is_stopped = true;
}

void stack_capture_handle(struct stack_capture *stacks, const struct record_header *header,
			  size_t size)
{
	stack_assembler_handle(stacks->assembler, header, size);
}

void stack_capture_advance(struct stack_capture *stacks, int64_t time_ns)
{
	sideband_advance(stacks->sideband, time_ns);
}

bool stack_capture_work_ahead(struct stack_capture *stacks)
{
	return stack_assembler_work_ahead(stacks->assembler);
}

struct ember_error *stack_capture_maintain(struct stack_capture *stacks)
{
	int64_t now = monotonic_ns();
	if (now - stacks->trimmed_ns > TRIM_INTERVAL) {
		stacks->trimmed_ns = now;
		stack_assembler_trim(stacks->assembler);
		files_trim(stacks->files);
	}
	return !stacks->is_stopped && should_check_cpus(stacks, now) ? cover_cpus(stacks) : NULL;
}
