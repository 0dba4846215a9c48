#include "capture/capture.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "capture/command.h"
#include "capture/privileges.h"
#include "capture/procfs.h"
#include "capture/sampler.h"
#include "capture/samples.h"
#include "capture/scope.h"
#include "capture/sideband.h"
#include "unwind/arch.h"

#define MIB (UINT64_C(1) << 20)
#define DEFAULT_TABLE_MEMORY (16 * MIB)
#define DEFAULT_RING_SIZE (8 * MIB)
#define RING_SIZE_FOR_EACH_CPU (MIB / 4)
#define SIZE_LIMIT (1024 * MIB)

// The ring is read this often, and for no longer than this at a time.
#define POLL_INTERVAL (50 * MILLISECOND)
#define TRIM_INTERVAL SECOND
#define CPU_CHECK_INTERVAL (SECOND / 2)

struct capture {
	struct capture_sink sink;
	struct programs_options options;
	struct command_limits limits;
	struct cpu_counters *counters; // array
	int epoll_fd, timer_fd;
	struct pollfd *targets; // array of pidfds

	struct programs *programs;
	struct ring_buffer *ring;
	struct processes *processes;
	int64_t consume_until_ns, trimmed_ns, cpus_checked_ns;
	char *notice;

	// Only with samples.
	struct files *files;
	struct sideband *sideband;
	struct samples *samples;
	struct event_spec event;
	struct sampler *sampler;
	char *online_cpus; // array
};

static void on_mapped(void *context, const struct mapping_report *report)
{
	struct capture *capture = context;
	struct process *process = processes_find(capture->processes, report->pid);
	if (process)
		files_map(capture->files, process, report);
}

static void on_exec_began(void *context, uint32_t pid)
{
	struct capture *capture = context;
	struct process *process = processes_find(capture->processes, pid);
	if (process)
		address_space_release(TAKE(process->space));
}

static void on_kernel_code(void *context, uint64_t address, uint32_t size, const char *name)
{
	struct capture *capture = context;
	capture->sink.kernel_code(capture->sink.context, address, size, name);
}

static void on_mappings_lost(void *context, uint32_t cpu, uint64_t count)
{
	struct capture *capture = context;
	capture->counters[cpu].value[COUNTER_MAPPINGS_LOST] += count;
}

static void on_gap(void *context, bool is_open)
{
	struct capture *capture = context;
	samples_set_mappings_lost(capture->samples, is_open);
	if (!is_open)
		processes_reread_mappings(capture->processes);
}

static void on_throttled(void *context, uint32_t cpu)
{
	struct capture *capture = context;
	capture->counters[cpu].value[COUNTER_THROTTLES]++;
}

// The two streams are merged by time: each record finds the mappings as they were when it was made.
static int on_record(void *context, void *data, size_t size)
{
	struct capture *capture = context;
	const struct record_header *header = data;
	if (capture->sideband)
		sideband_advance(capture->sideband, (int64_t)header->time_ns);
	if (!capture->samples || !samples_handle(capture->samples, header, size))
		processes_handle(capture->processes, header, size);
	return (int64_t)header->time_ns > capture->consume_until_ns ? -EAGAIN : 0;
}

static void drain(void *context)
{
	struct capture *capture = context;
	capture->consume_until_ns = monotonic_ns();
	ring_buffer__consume(capture->ring);

	// Once the ring is empty, the fork of any process that had mapped something has been seen.
	struct pollfd ring = { .fd = programs_ring_fd(capture->programs), .events = POLLIN };
	if (capture->sideband && poll(&ring, 1, 0) == 0)
		sideband_advance(capture->sideband, capture->consume_until_ns);
}

static struct ember_error *choose_sizes(const struct ember_capture_options *options,
					size_t cpu_count, struct programs_options *ret)
{
	uint64_t tables = options->table_memory ?: DEFAULT_TABLE_MEMORY;
	if (tables < TABLE_MEMORY_MINIMUM || tables > SIZE_LIMIT)
		return error_new(EINVAL, "the memory for unwind tables must be from 2M to 1G");
	ret->table_cells = options->no_samples ? 0 : (uint32_t)(tables / sizeof(uint64_t));

	uint64_t wanted = options->ring_size ?: cpu_count * RING_SIZE_FOR_EACH_CPU;
	if (wanted > SIZE_LIMIT)
		return error_new(EINVAL, "the ring can be at most 1G");
	uint64_t ring = options->ring_size ? (uint64_t)getpagesize() : DEFAULT_RING_SIZE;
	while (ring < wanted)
		ring *= 2;
	ret->settings.ring_size = (uint32_t)ring;
	return NULL;
}

static struct ember_error *add_target(struct capture *capture, pid_t pid)
{
	int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	int code = errno;
	pid_t owner = fd < 0 ? (pid_t)procfs_status(pid, "Tgid") : 0;
	if (owner && owner != pid)
		return error_new(EINVAL, "%d is a thread; give its process, %d", pid, owner);
	if (fd < 0)
		return error_new(code, "cannot find process %d: %s; give the PID of a running one",
				 pid, strerror(code));
	arrput(capture->targets, ((struct pollfd){ .fd = fd, .events = POLLIN }));
	return NULL;
}

static struct ember_error *create_waits(struct capture *capture)
{
	struct timespec interval = { .tv_nsec = POLL_INTERVAL };
	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	capture->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (timerfd_settime(capture->timer_fd, 0, &(struct itimerspec){ interval, interval },
			    NULL) < 0 ||
	    epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, capture->timer_fd,
		      &(struct epoll_event){ .events = EPOLLIN }) < 0)
		return error_errno("cannot make a timer");

	return NULL;
}

static struct ember_error *choose_event(struct capture *capture,
					const struct ember_capture_options *options)
{
	const struct perf_event_attr *attributes = &capture->event.attributes;
	TRY(event_spec_parse(options, &capture->event));
	OWNED(free) char *wanted = event_spec_describe(&capture->event);
	TRY(sampler_create(&capture->event, arrlenu(capture->counters), &capture->sampler));
	OWNED(free) char *granted = event_spec_describe(&capture->event);
	if (strcmp(wanted, granted) != 0)
		capture->notice = string_format(
			"%s is more precise than this machine can be, so %s is sampled", wanted,
			granted);
	else if (capture->event.has_default_rate && attributes->freq &&
		 attributes->sample_freq < DEFAULT_FREQUENCY)
		capture->notice = string_format(
			"sampling at %u Hz, all that kernel.perf_event_max_sample_rate allows",
			(unsigned)attributes->sample_freq);
	else if ((options->pid_count || options->cgroup || options->all_processes) &&
		 !privileges_include(CAP_SYS_PTRACE))
		capture->notice = string_copy(
			"without CAP_SYS_PTRACE, other users' running processes have no stacks");

	struct settings *settings = &capture->options.settings;
	OWNED_ARRAY char *depth = procfs_read("/proc/sys/kernel/perf_event_max_stack");
	unsigned long depth_limit = depth ? strtoul(depth, NULL, 10) : KERNEL_MAX_DEPTH;
	settings->kernel_depth_limit =
		depth_limit < KERNEL_MAX_DEPTH ? (uint32_t)depth_limit : KERNEL_MAX_DEPTH;
	settings->period_varies = attributes->freq && !event_spec_is_clock(&capture->event);
	settings->is_precise = attributes->precise_ip;
	settings->with_branches = attributes->branch_sample_type;
	// A clock runs on in an excluded mode, and other events change their period to hold a
	// frequency.
	settings->estimates_skips =
		event_spec_is_clock(&capture->event)
			? !attributes->exclude_user && !attributes->exclude_kernel
			: !attributes->freq;
	return NULL;
}

// Starts to watch and sample each CPU that is online and lacks our events.
static struct ember_error *cover_cpus(struct capture *capture)
{
	bool is_late = capture->cpus_checked_ns;
	capture->cpus_checked_ns = monotonic_ns();
	for (size_t cpu = 0; cpu < arrlenu(capture->counters); cpu++) {
		int ring_fd;
		TRY(sideband_watch_cpu(capture->sideband, cpu, &ring_fd));
		if (ring_fd < 0 && sideband_ring_fd(capture->sideband, cpu) >= 0)
			TRY(sampler_check_cpu(capture->sampler, cpu));
		if (ring_fd < 0 || !is_late)
			continue;
		capture->counters[cpu].value[COUNTER_CPUS_JOINED]++;
		processes_reread_mappings(capture->processes);
		TRY(sampler_start_cpu(capture->sampler, cpu, programs_sampler_fd(capture->programs),
				      ring_fd));
	}
	return NULL;
}

// Asking each CPU interrupts it, so that is done seldom, unless the list of them has changed.
static bool should_check_cpus(struct capture *capture, int64_t now_ns)
{
	OWNED_ARRAY char *before = capture->online_cpus;
	capture->online_cpus = cpu_list_online();
	return now_ns - capture->cpus_checked_ns > CPU_CHECK_INTERVAL ||
	       (before && strcmp(before, capture->online_cpus ?: "") != 0);
}

static struct ember_error *prepare_sampling(struct capture *capture,
					    const struct ember_capture_options *options)
{
	struct sideband_sink sink = { capture, on_mapped,    on_exec_began,   on_kernel_code,
				      on_gap,  on_throttled, on_mappings_lost };
	TRY(choose_event(capture, options));
	capture->sideband = sideband_create(arrlenu(capture->counters), capture->epoll_fd, &sink);
	return cover_cpus(capture);
}

static struct ember_error *start_sampling(struct capture *capture)
{
	for (size_t cpu = 0; cpu < arrlenu(capture->counters); cpu++) {
		int ring_fd = sideband_ring_fd(capture->sideband, cpu);
		if (ring_fd >= 0)
			TRY(sampler_start_cpu(capture->sampler, cpu,
					      programs_sampler_fd(capture->programs), ring_fd));
	}
	return NULL;
}

static struct ember_error *create_consumers(struct capture *capture, bool with_samples)
{
	capture->files = with_samples ? files_create() : NULL;
	capture->processes = processes_create(&capture->options.settings, capture->files,
					      &capture->sink, capture->counters);
	if (with_samples)
		capture->samples = samples_create(capture->programs, capture->processes,
						  &capture->sink, capture->counters);

	// A ring that holds anything counts as readable, so only its wake-ups are waited for.
	int ring_fd = programs_ring_fd(capture->programs);
	capture->ring = ring_buffer__new(ring_fd, on_record, capture, NULL);
	if (!capture->ring || epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, ring_fd,
					&(struct epoll_event){ .events = EPOLLIN | EPOLLET }) < 0)
		return error_errno("cannot read the ring");
	return NULL;
}

struct ember_error *capture_create(const struct ember_capture_options *options,
				   const struct capture_sink *sink, struct capture **ret)
{
	OWNED(capture_destroy) struct capture *capture = NEW(struct capture);
	capture->sink = *sink;
	capture->epoll_fd = capture->timer_fd = -1;
	capture->limits = command_limits_save();
	capture->options.btf = options->btf;
	capture->options.with_failed_execs = !options->no_failed_execs;
	capture->options.settings = (struct settings){
		.page_shift = (uint32_t)__builtin_ctz((unsigned)getpagesize()),
		.signature_bits = arch_signature_bits(),
		.with_arguments = !options->no_arguments,
		.with_environment = options->environment,
	};

	int cpu_count = libbpf_num_possible_cpus();
	if (cpu_count <= 0)
		return error_new(ENOENT, "cannot count the CPUs; is /sys mounted?");
	for (int cpu = 0; cpu < cpu_count; cpu++)
		arrput(capture->counters, (struct cpu_counters){ 0 });

	TRY(choose_sizes(options, (size_t)cpu_count, &capture->options));
	TRY(scope_configure(options, &capture->options));
	for (size_t i = 0; i < options->pid_count; i++)
		TRY(add_target(capture, options->pids[i]));

	TRY(create_waits(capture));
	// The sideband goes first, so that it reports our own programs.
	if (!options->no_samples)
		TRY(prepare_sampling(capture, options));
	TRY(programs_create(&capture->options, &capture->programs));
	TRY(create_consumers(capture, !options->no_samples));
	TRY(scope_adopt(options, capture->programs, drain, capture));
	if (!options->no_samples)
		TRY(start_sampling(capture));
	*ret = TAKE(capture);
	return NULL;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	sampler_destroy(capture->sampler);
	sideband_destroy(capture->sideband);
	samples_destroy(capture->samples);
	processes_destroy(capture->processes);
	files_destroy(capture->files);
	ring_buffer__free(capture->ring);
	programs_destroy(capture->programs);
	array_each(target, capture->targets)
		close(target->fd);
	arrfree(capture->targets);
	arrfree(capture->counters);
	close_fd(&capture->epoll_fd);
	close_fd(&capture->timer_fd);
	arrfree(capture->online_cpus);
	free(capture->notice);
	free(capture);
}

const struct event_spec *capture_event(const struct capture *capture)
{
	return capture->samples ? &capture->event : NULL;
}

const char *capture_notice(const struct capture *capture)
{
	return capture->notice;
}

struct ember_error *capture_run(struct capture *capture, char *const argv[],
				const struct user *user, pid_t *ret)
{
	programs_set_launcher(capture->programs, gettid());
	struct ember_error *error = command_start(argv, user, &capture->limits, ret);
	programs_set_launcher(capture->programs, 0);
	return error ?: add_target(capture, *ret);
}

int capture_fd(const struct capture *capture)
{
	return capture->epoll_fd;
}

struct ember_error *capture_poll(struct capture *capture, int timeout_ms)
{
	struct epoll_event events[64];
	uint64_t expirations;
	epoll_wait(capture->epoll_fd, events, COUNT_OF(events), timeout_ms);
	bool is_due = read(capture->timer_fd, &expirations, sizeof(expirations)) > 0;

	int64_t now = monotonic_ns();
	do
		drain(capture);
	while (capture->samples && monotonic_ns() - now < POLL_INTERVAL &&
	       samples_work_ahead(capture->samples));

	if (is_due && capture->samples && now - capture->trimmed_ns > TRIM_INTERVAL) {
		capture->trimmed_ns = now;
		samples_trim(capture->samples);
		files_trim(capture->files);
	}
	return capture->sampler && is_due && should_check_cpus(capture, now) ? cover_cpus(capture)
									     : NULL;
}

bool capture_targets_exited(const struct capture *capture)
{
	return capture->targets &&
	       poll(capture->targets, arrlenu(capture->targets), 0) == arrlen(capture->targets);
}

int64_t capture_stop(struct capture *capture)
{
	sampler_destroy(TAKE(capture->sampler));
	programs_stop(capture->programs);
	int64_t stopped_ns = monotonic_ns();
	do
		drain(capture);
	while (programs_release_task(capture->programs));
	return stopped_ns;
}

const struct cpu_counters *capture_counters(struct capture *capture)
{
	programs_read_counters(capture->programs, capture->counters);
	return capture->counters;
}
