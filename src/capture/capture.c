#include "capture/capture.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "capture/consumers.h"
#include "capture/loader/own_limits.h"
#include "capture/loader/privileges.h"
#include "capture/probes/attachments.h"
#include "capture/probes/calls.h"
#include "capture/stacks/stack_capture.h"
#include "capture/stacks/waits.h"
#include "capture/tasks/node_logs.h"
#include "capture/tasks/scope.h"
#include "unwind/arch.h"

#define DEFAULT_TABLE_MEMORY (16 * MIB)
#define DEFAULT_RING_SIZE (8 * MIB)
#define RING_SIZE_FOR_EACH_CPU (MIB / 4)
#define SIZE_LIMIT (1024 * MIB)

// The ring is read this often, and for no longer than this at a time.
#define POLL_INTERVAL (50 * MILLISECOND)
// At this sampling frequency or less, polling at POLL_INTERVAL would cost more than the samples do,
// so the slow interval is used.
#define SLOW_FREQUENCY 50
#define SLOW_POLL_INTERVAL (250 * MILLISECOND)

// A process takes its title soon after it starts. An interval's end looks only at such young ones.
#define TITLE_TIME (60 * SECOND)

// The ring is read after this many reports of usage, so that they cannot fill it.
#define USAGE_BATCH 256

struct capture {
	struct capture_sink sink;
	struct programs_options options;
	void (*prepare_command)(void *context);
	void *prepare_context;
	struct cpu_counters_array counters;
	int epoll_fd, timer_fd;
	ARRAY(struct pollfd) targets; // pidfds, without those that are known to have exited
	bool has_targets, has_only_commands;

	struct programs *programs;
	struct ring_buffer *ring;
	struct consumers parts;
	struct capture_sink event_sink;
	struct node_logs *node_logs; // only once a command is to name its generated code
	int64_t consume_until_ns;

	int64_t start_ns;
	int64_t cut_ns; // of the last interval, or at first the start

	// Only with stacks.
	struct files *files;
	struct capture_sink stack_sink;

	// Only with probes.
	struct probes *probes;
	struct attachments *attachments; // NULL once stopped
};

static int on_record(void *context, void *data, size_t size)
{
	struct capture *capture = context;
	const struct record_header *header = data;
	consumers_take_record(&capture->parts, header, size);
	return (int64_t)header->time_ns > capture->consume_until_ns ? -EAGAIN : 0;
}

static void on_event(void *context, const struct event *event)
{
	struct capture *capture = context;
	if (capture->node_logs)
		node_logs_note(capture->node_logs, event);
	if (capture->sink.event)
		capture->sink.event(capture->sink.context, event);
}

static void on_stack(void *context, const struct sample *sample)
{
	struct capture *capture = context;
	consumers_take_stack(&capture->parts, sample);
}

static void on_kernel_code(void *context, uint64_t address, uint32_t size, const char *name)
{
	struct capture *capture = context;
	if (capture->sink.kernel_code)
		capture->sink.kernel_code(capture->sink.context, address, size, name);
}

static void drain(void *context)
{
	struct capture *capture = context;
	capture->consume_until_ns = monotonic_ns();
	ring_buffer__consume(capture->ring);

	// Once the ring is empty, no sample from before now needs the kernel's code as it was.
	struct pollfd ring = { .fd = programs_ring_fd(capture->programs), .events = POLLIN };
	if (capture->parts.stacks && poll(&ring, 1, 0) == 0)
		stack_capture_advance(capture->parts.stacks, capture->consume_until_ns);
}

static void note_complete(void *context)
{
	struct capture *capture = context;
	if (capture->parts.waits)
		waits_note_whole_scope(capture->parts.waits, monotonic_ns());
}

static void meet(void *context, pid_t pid)
{
	struct capture *capture = context;
	const struct process *process = processes_find(capture->parts.processes, (uint32_t)pid);
	if (process)
		stack_capture_meet(capture->parts.stacks, process);
}

static struct ember_error *choose_sizes(const struct ember_capture_options *options,
					size_t cpu_count, bool with_stacks,
					struct programs_options *ret)
{
	uint64_t tables = options->table_memory ?: DEFAULT_TABLE_MEMORY;
	if (tables < TABLE_MEMORY_MINIMUM || tables > SIZE_LIMIT)
		return error_new(EINVAL, "the memory for unwind tables must be from 2M to 1G");
	ret->table_cells = with_stacks ? (uint32_t)(tables / sizeof(uint64_t)) : 0;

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
	array_push(&capture->targets, (struct pollfd){ .fd = fd, .events = POLLIN });
	capture->has_targets = true;
	return NULL;
}

static void forget_exited_targets(struct capture *capture)
{
	poll(capture->targets.items, capture->targets.count, 0);
	for (size_t i = capture->targets.count; i-- > 0;) {
		if (capture->targets.items[i].revents) {
			close(capture->targets.items[i].fd);
			array_swap_remove(&capture->targets, i);
		}
	}
}

static struct ember_error *create_timer(struct capture *capture, uint64_t frequency)
{
	struct timespec interval = { .tv_nsec = frequency && frequency <= SLOW_FREQUENCY
							? SLOW_POLL_INTERVAL
							: POLL_INTERVAL };
	capture->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	capture->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (timerfd_settime(capture->timer_fd, 0, &(struct itimerspec){ interval, interval },
			    NULL) < 0 ||
	    epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, capture->timer_fd,
		      &(struct epoll_event){ .events = EPOLLIN }) < 0)
		return error_errno("cannot make a timer");

	return NULL;
}

static struct ember_error *create_consumers(struct capture *capture)
{
	if (capture->parts.stacks)
		TRY(files_create(capture->programs, capture->sink.wants_lines, &capture->files));
	capture->parts.processes = processes_create(&capture->options.settings, capture->files,
						    &capture->event_sink, capture->counters.items);
	if (capture->parts.stacks)
		stack_capture_connect(capture->parts.stacks, capture->programs,
				      capture->parts.processes, capture->files);

	if (capture->options.settings.with_waits)
		capture->parts.waits = waits_create(
			&capture_sources(capture).items[capture->options.settings.source_of_waits],
			capture->parts.processes, &capture->sink, capture->counters.items);
	if (capture->probes)
		capture->parts.calls =
			calls_create(programs_skeleton(capture->programs), capture->probes,
				     capture->parts.processes, &capture->sink, capture->counters);
	capture->parts.settings = &capture->options.settings;
	capture->parts.sink = &capture->sink;
	capture->parts.counters = capture->counters;

	// Edge-triggered: a ring that holds any record is readable, but only the BPF programs'
	// explicit wake-ups should end a wait.
	int ring_fd = programs_ring_fd(capture->programs);
	capture->ring = ring_buffer__new(ring_fd, on_record, capture, NULL);
	if (!capture->ring || epoll_ctl(capture->epoll_fd, EPOLL_CTL_ADD, ring_fd,
					&(struct epoll_event){ .events = EPOLLIN | EPOLLET }) < 0)
		return error_errno("cannot read the ring");
	return NULL;
}

static struct ember_error *prepare_probes(struct capture *capture,
					  const struct ember_capture_options *options)
{
	// A spec can read any memory, the kernel's too.
	if (options->probe_count && privileges_are_borrowed())
		return error_new(
			EPERM,
			"probes are refused under file capabilities; run emberline with sudo");
	TRY(probes_create(options, !capture->sink.call, &capture->probes));
	if (capture->probes && capture->probes->totals && !capture->sink.takes_examples)
		return error_new(EINVAL,
				 "keys, sum and histogram are for a capture with sum_calls");
	capture->options.probe_setup =
		probe_setup_choose(capture->probes, options->no_children,
				   (unsigned)capture->counters.count, &capture->options.settings);
	return capture->probes ? attachments_create(capture->probes, capture->counters.count,
						    &capture->attachments)
			       : NULL;
}

static bool is_in_scope(void *context, pid_t pid)
{
	return processes_find(((struct capture *)context)->parts.processes, (uint32_t)pid);
}

static struct ember_error *attach_probes(struct capture *capture,
					 const struct ember_capture_options *options)
{
	OWNED_ARRAY struct pid_array bound = { 0 };
	for (size_t i = 0; i < options->pid_count && options->no_children; i++)
		array_push(&bound, options->pids[i]);
	return attachments_attach(capture->attachments, programs_skeleton(capture->programs),
				  &capture->options.probe_setup,
				  &(struct uprobe_reach){ bound,
							  { is_in_scope, capture },
							  !capture->has_only_commands });
}

struct ember_error *capture_create(const struct ember_capture_options *options,
				   const struct capture_sink *sink, struct capture **ret)
{
	OWNED(capture_destroy) struct capture *capture = NEW(struct capture);
	capture->sink = *sink;
	capture->event_sink = (struct capture_sink){ .context = capture, .event = on_event };
	capture->stack_sink = (struct capture_sink){ .context = capture,
						     .sample = on_stack,
						     .kernel_code = on_kernel_code,
						     .kernel = sink->kernel };
	capture->epoll_fd = capture->timer_fd = -1;
	capture->has_only_commands =
		!options->pid_count && !options->cgroup && !options->all_processes;
	own_limits_raise();
	capture->prepare_command = options->prepare_command;
	capture->prepare_context = options->prepare_context;
	capture->options.btf = options->btf;
	capture->options.settings = (struct settings){
		.page_shift = (uint32_t)__builtin_ctz((unsigned)getpagesize()),
		.signature_bits = arch_signature_bits(),
		.with_waits = options->off_cpu,
		.with_arguments = !options->no_arguments,
		.with_titles = !options->no_arguments && sink->wants_titles,
		.with_quotas = sink->wants_quotas,
		.with_environment = options->environment,
		.with_failed_execs = !options->no_failed_execs,
		.with_accesses = options->files && sink->access,
		.with_memory = capture->has_only_commands && sink->memory && !options->no_samples,
		.with_stop_signals = capture->has_only_commands && sink->stop_signal,
	};

	int cpu_count = libbpf_num_possible_cpus();
	if (cpu_count <= 0)
		return error_new(ENOENT, "cannot count the CPUs; is /sys mounted?");
	for (int cpu = 0; cpu < cpu_count; cpu++)
		array_push(&capture->counters, (struct cpu_counters){});

	TRY(scope_configure(options, &capture->options));
	for (size_t i = 0; i < options->pid_count; i++)
		TRY(add_target(capture, options->pids[i]));

	TRY(prepare_probes(capture, options));
	bool with_stacks = !options->no_samples || options->off_cpu ||
			   (capture->probes &&
			    (capture->probes->take_stacks || capture->probes->take_branches));
	capture->options.settings.with_stacks = with_stacks;
	TRY(choose_sizes(options, (size_t)cpu_count, with_stacks, &capture->options));

	TRY(create_timer(capture, options->frequency));
	if (with_stacks)
		TRY(stack_capture_create(options, &capture->stack_sink, capture->counters,
					 capture->epoll_fd, &capture->options.settings,
					 &capture->parts.stacks));
	array_each(source, capture_sources(capture))
		capture->options.event_count += source_is_event(source);
	TRY(programs_create(&capture->options, &capture->programs));
	TRY(create_consumers(capture));
	TRY(scope_adopt(options, capture->programs,
			&(struct scope_helpers){ capture, drain, note_complete,
						 capture->parts.stacks ? meet : NULL }));
	TRY(programs_watch_quotas(capture->programs));
	capture->start_ns = capture->cut_ns = monotonic_ns();
	if (capture->attachments)
		TRY(attach_probes(capture, options));
	if (capture->parts.stacks)
		TRY(stack_capture_start(capture->parts.stacks));
	*ret = TAKE(capture);
	return NULL;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	node_logs_destroy(capture->node_logs);
	attachments_destroy(capture->attachments);
	calls_destroy(capture->parts.calls);
	waits_destroy(capture->parts.waits);
	stack_capture_destroy(capture->parts.stacks);
	processes_destroy(capture->parts.processes);
	files_destroy(capture->files);
	ring_buffer__free(capture->ring);
	programs_destroy(capture->programs);
	probes_destroy(capture->probes);
	array_each(target, capture->targets)
		close(target->fd);
	array_free(&capture->targets);
	array_free(&capture->counters);
	close_fd(&capture->epoll_fd);
	close_fd(&capture->timer_fd);
	free(capture);
}

struct source_array capture_sources(const struct capture *capture)
{
	return ARRAY_IF(capture->parts.stacks, stack_capture_sources(capture->parts.stacks));
}

const char *capture_notice(const struct capture *capture, size_t index)
{
	struct string_array first =
		ARRAY_IF(capture->parts.stacks, stack_capture_notices(capture->parts.stacks));
	if (index < first.count)
		return first.items[index];
	index -= first.count;
	return capture->probes && index < capture->probes->notices.count
		       ? capture->probes->notices.items[index]
		       : NULL;
}

const struct probes *capture_probes(const struct capture *capture)
{
	return capture->probes;
}

struct call_summary capture_summary(const struct capture *capture, const struct probe *probe)
{
	return calls_summary(capture->parts.calls, probe);
}

void capture_forget_longest(struct capture *capture)
{
	calls_forget_longest(capture->parts.calls);
}

struct skeleton *capture_skeleton(const struct capture *capture)
{
	return programs_skeleton(capture->programs);
}

int64_t capture_start_ns(const struct capture *capture)
{
	return capture->start_ns;
}

struct ember_error *capture_run(struct capture *capture, const struct launch *launch, pid_t *ret)
{
	if (!launch->argv || !launch->argv[0])
		return error_new(EINVAL, "the command is empty");
	if (capture->options.settings.without_children)
		return error_new(EINVAL,
				 "--no-children is for the processes of -p, without a command");
	forget_exited_targets(capture);
	if (launch->names_jit_code && !capture->node_logs)
		capture->node_logs = node_logs_create(launch->user, capture->epoll_fd);
	struct launch whole = *launch;
	whole.prepare = capture->prepare_command;
	whole.prepare_context = capture->prepare_context;
	programs_set_launcher(capture->programs, gettid());
	struct ember_error *error = command_start(&whole, ret);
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
	TRY(programs_watch_quotas(capture->programs));

	if (is_due)
		programs_note_misses(capture->programs);
	if (is_due && capture->attachments)
		capture->counters.items[0].value[COUNTER_FILES_REWRITTEN] +=
			attachments_give_way(capture->attachments);

	int64_t now = monotonic_ns();
	do
		drain(capture);
	while (capture->parts.stacks && monotonic_ns() - now < POLL_INTERVAL &&
	       stack_capture_work_ahead(capture->parts.stacks));
	if (capture->node_logs)
		node_logs_sweep(capture->node_logs);
	return is_due && capture->parts.stacks ? stack_capture_maintain(capture->parts.stacks)
					       : NULL;
}

void capture_drain(struct capture *capture)
{
	drain(capture);
}

bool capture_targets_exited(const struct capture *capture)
{
	return capture->has_targets && poll(capture->targets.items, capture->targets.count, 0) ==
					       (int)capture->targets.count;
}

static void inspect_waits(struct capture *capture, unsigned request)
{
	OWNED_ARRAY struct u64_array tasks =
		ARRAY_IF(capture->parts.waits, processes_tasks(capture->parts.processes, false));
	// A stack must be walked while its thread is still blocked.
	array_each(task, tasks)
		if (programs_inspect_wait(capture->programs, *task, request))
			drain(capture);
}

static void read_usage(struct capture *capture, bool only_sampled)
{
	OWNED_ARRAY struct u64_array tasks =
		processes_tasks(capture->parts.processes, only_sampled);
	for (size_t i = 0; i < tasks.count; i++) {
		programs_report_usage(capture->programs, tasks.items[i]);
		if (i % USAGE_BATCH == USAGE_BATCH - 1)
			drain(capture);
	}
	drain(capture);
}

int64_t capture_cut(struct capture *capture)
{
	drain(capture);
	inspect_waits(capture, WAIT_SEND_REGISTERS | WAIT_SEND_SO_FAR);
	if (capture->options.settings.with_titles)
		processes_read_titles(capture->parts.processes, capture->programs,
				      capture->cut_ns - TITLE_TIME);
	capture->cut_ns = capture->consume_until_ns;
	read_usage(capture, !capture->sink.wants_all_usage);
	processes_restart_usage(capture->parts.processes);
	return capture->consume_until_ns;
}

int64_t capture_stop(struct capture *capture)
{
	if (capture->parts.stacks)
		stack_capture_stop(capture->parts.stacks);
	programs_stop(capture->programs);
	int64_t stopped_ns = monotonic_ns();
	// Detaching probes and reading blocked threads' stacks take time, in which the job runs on.
	processes_note_stop(capture->parts.processes);
	read_usage(capture, false);
	if (capture->attachments) {
		capture->counters.items[0].value[COUNTER_FILES_NEVER_MAPPED] =
			attachments_tell_of_unmapped(capture->attachments);
		attachments_destroy(TAKE(capture->attachments));
		drain(capture);
		calls_flush(capture->parts.calls);
	}
	inspect_waits(capture, WAIT_SEND_REGISTERS);
	if (capture->options.settings.with_titles)
		processes_read_titles(capture->parts.processes, capture->programs, 0);
	// Only a job that we launched is known to be over. If we attached to a running process,
	// whatever started it may still want to unmount its files.
	if (capture->files && capture->has_only_commands &&
	    !processes_are_running(capture->parts.processes))
		files_note_end_of_job(capture->files);
	while (programs_release_task(capture->programs))
		drain(capture);
	return stopped_ns;
}

struct cpu_counters_array capture_counters(struct capture *capture)
{
	programs_read_counters(capture->programs, capture->counters);
	if (capture->files)
		files_read_counters(capture->files, &capture->counters.items[0]);
	return capture->counters;
}
