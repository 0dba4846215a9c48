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
	struct cpu_counters_array counters;
	struct programs *programs;
	struct files *files;

	struct source_array sources;
	struct string_array notices;
	struct sideband *sideband;
	ARRAY(struct sampler *) samplers; // one for each event, until they are stopped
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
	stacks->counters.items[cpu].value[COUNTER_KERNEL_SYMBOLS_LOST] += count;
}

static void on_throttled(void *context, uint32_t cpu)
{
	struct stack_capture *stacks = context;
	stacks->counters.items[cpu].value[COUNTER_THROTTLES]++;
}

static struct event_settings settings_for(const struct event_spec *event)
{
	const struct perf_event_attr *attributes = &event->attributes;
	bool is_clock = event_spec_is_clock(event);
	return (struct event_settings){
		.period = attributes->freq ? SECOND / attributes->sample_freq
					   : attributes->sample_period,
		.is_clock = is_clock,
		.period_varies = attributes->freq && !is_clock,
		.is_precise = attributes->precise_ip,
		.with_branches = attributes->branch_sample_type,
		// Skips cannot be estimated for a clock that excludes a mode, since it keeps
		// counting there, nor for an event whose period varies. Nor for a precise event:
		// reading its counter inside the NMI makes some kernels re-enable the PMU there.
		.estimates_skips =
			is_clock ? !attributes->exclude_user && !attributes->exclude_kernel
				 : !attributes->freq && !attributes->precise_ip,
	};
}

static struct ember_error *add_event(struct stack_capture *stacks, struct event_spec *event,
				     struct settings *settings)
{
	struct sampler *sampler;
	size_t position = stacks->samplers.count;
	OWNED(free) char *wanted = event_spec_describe(event);
	TRY(sampler_create(event, stacks->counters.count, &sampler));
	array_push(&stacks->samplers, sampler);
	settings->events[position] = settings_for(event);

	struct source source = event_spec_source(event, (uint32_t)position + 1);
	array_push(&stacks->sources, source);
	if (strcmp(wanted, source.name) != 0)
		array_push(&stacks->notices,
			   string_format(
				   "%s is more precise than this machine can be, so %s is sampled",
				   wanted, source.name));
	if (event->comes_in_bursts && source.frequency)
		array_push(
			&stacks->notices,
			string_format(
				"%s come in bursts, of which a frequency can miss most; a period (-c) misses none",
				event->name));
	if (event->has_default_rate && source.frequency && source.frequency < DEFAULT_FREQUENCY)
		array_push(
			&stacks->notices,
			string_format(
				"sampling at %u Hz, all that kernel.perf_event_max_sample_rate allows, for %s",
				(unsigned)source.frequency, source.name));
	return NULL;
}

static struct ember_error *add_events(struct stack_capture *stacks,
				      const struct ember_capture_options *options,
				      struct settings *settings)
{
	struct event_list events;
	TRY(event_list_parse(options, &events));
	for (size_t i = 0; i < events.count; i++)
		TRY(add_event(stacks, &events.each[i], settings));
	if ((options->pid_count || options->cgroup || options->all_processes) &&
	    !privileges_include(CAP_SYS_PTRACE))
		array_push(
			&stacks->notices,
			string_copy(
				"without CAP_SYS_PTRACE, other users' running processes have no stacks"));
	return NULL;
}

// Returns its position.
static uint8_t add_source(struct stack_capture *stacks, enum source_kind kind, const char *name)
{
	uint8_t position = (uint8_t)stacks->sources.count;
	array_push(&stacks->sources, source_make(position + 1U, kind, name));
	return position;
}

static struct ember_error *start_cpu(struct stack_capture *stacks, size_t cpu)
{
	int ring_fd = sideband_ring_fd(stacks->sideband, cpu);
	for (size_t event = 0; event < stacks->samplers.count && ring_fd >= 0; event++)
		TRY(sampler_start_cpu(stacks->samplers.items[event], cpu,
				      programs_sampler_fd(stacks->programs, event), ring_fd));
	return NULL;
}

// Starts to watch and sample each CPU that is online and lacks our events.
static struct ember_error *cover_cpus(struct stack_capture *stacks)
{
	bool is_late = stacks->cpus_checked_ns;
	stacks->cpus_checked_ns = monotonic_ns();
	for (size_t cpu = 0; cpu < stacks->counters.count; cpu++) {
		int ring_fd;
		TRY(sideband_watch_cpu(stacks->sideband, cpu, &ring_fd));
		if (ring_fd < 0 && sideband_ring_fd(stacks->sideband, cpu) >= 0)
			array_each(sampler, stacks->samplers)
				TRY(sampler_check_cpu(*sampler, cpu));
		if (ring_fd < 0 || !is_late)
			continue;
		stacks->counters.items[cpu].value[COUNTER_CPUS_JOINED]++;
		TRY(start_cpu(stacks, cpu));
	}
	return NULL;
}

// Checking a CPU's events interrupts that CPU, so it is done seldom, unless the list of online CPUs
// has changed.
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
					 struct cpu_counters_array counters, int epoll_fd,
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
		TRY(add_events(stacks, options, settings));
	if (options->off_cpu) {
		settings->source_of_waits = add_source(stacks, SOURCE_WAITS, WAITS_SOURCE_NAME);
		settings->source_of_wakers = add_source(stacks, SOURCE_WAKERS, WAKERS_SOURCE_NAME);
	}
	if (options->probe_count)
		settings->source_of_calls = add_source(stacks, SOURCE_CALLS, CALLS_SOURCE_NAME);

	struct sideband_sink listener = { stacks, on_kernel_code, on_throttled, on_notices_lost };
	stacks->sideband = sideband_create(counters.count, epoll_fd, &listener);
	TRY(cover_cpus(stacks));
	*ret = TAKE(stacks);
	return NULL;
}

void stack_capture_destroy(struct stack_capture *stacks)
{
	if (!stacks)
		return;
	stack_capture_stop(stacks);
	sideband_destroy(stacks->sideband);
	stack_assembler_destroy(stacks->assembler);
	close_fd(&stacks->online_fd);
	array_each(notice, stacks->notices)
		free(*notice);
	array_free(&stacks->notices);
	array_free(&stacks->sources);
	free(stacks);
}

struct source_array stack_capture_sources(const struct stack_capture *stacks)
{
	return stacks->sources;
}

struct string_array stack_capture_notices(const struct stack_capture *stacks)
{
	return stacks->notices;
}

void stack_capture_connect(struct stack_capture *stacks, struct programs *programs,
			   struct processes *processes, struct files *files)
{
	stacks->programs = programs;
	sideband_set_clock_offset(stacks->sideband, programs_clock_offset_ns(programs));
	stacks->files = files;
	stacks->assembler =
		stack_assembler_create(programs, processes, files, stacks->sink, stacks->counters,
				       stacks->settings, stacks->sources);
}

struct ember_error *stack_capture_start(struct stack_capture *stacks)
{
	for (size_t cpu = 0; cpu < stacks->counters.count; cpu++)
		TRY(start_cpu(stacks, cpu));
	return NULL;
}

void stack_capture_stop(struct stack_capture *stacks)
{
	array_each(sampler, stacks->samplers)
		sampler_destroy(*sampler);
	array_free(&stacks->samplers);
	stacks->is_stopped = true;
}

void stack_capture_handle(struct stack_capture *stacks, const struct record_header *header,
			  size_t size)
{
	stack_assembler_handle(stacks->assembler, header, size);
}

void stack_capture_meet(struct stack_capture *stacks, const struct process *process)
{
	stack_assembler_meet(stacks->assembler, process);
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
