#include "recorder/writer.h"

#include <sched.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/shell.h"
#include "recorder/access_writer.h"
#include "recorder/call_writer.h"
#include "recorder/details_progress.h"
#include "recorder/event_writer.h"
#include "recorder/stack_writer.h"

struct writer {
	const struct user *user;
	struct store *store;
	struct stack_writer *stacks; // only with samples, waits or probes
	struct event_writer *events;
	struct access_writer accesses;
	struct redactor *redactor; // or NULL
	struct trigger *trigger; // or NULL
	char *command;
	bool wants_lines, is_for_agent, is_for_flight;
	int64_t origin_ns; // 0 until the clock has started
	uint64_t last_sample, last_call;
};

struct ember_error *writer_create(const char *path, const struct user *user,
				  const struct ember_capture_options *options, struct writer **ret)
{
	OWNED(redactor_destroy) struct redactor *redactor = NULL;
	if (options->redact || options->redact_pattern_count) {
		redactor = redactor_create();
		for (size_t i = 0; i < options->redact_pattern_count; i++)
			TRY(redactor_add_pattern(redactor, options->redact_patterns[i]));
		for (char **variable = environ; variable && *variable; variable++)
			free(redact_argument(redactor, *variable));
	}
	struct store *store;
	TRY(path ? store_create(path, user, &store) : store_create_temporary(false, &store));
	*ret = NEW(struct writer);
	(*ret)->user = user;
	(*ret)->store = store;
	(*ret)->is_for_flight = !path && options->keep_last_ns;
	(*ret)->is_for_agent = !path && !options->keep_last_ns;
	(*ret)->wants_lines = !(*ret)->is_for_agent && !options->no_symbols;
	(*ret)->redactor = TAKE(redactor);
	(*ret)->events = event_writer_create(store, (*ret)->redactor,
					     path		     ? EXECS_FORGOTTEN
					     : options->keep_last_ns ? EXECS_WHOLE
								     : EXECS_BRIEF);
	(*ret)->stacks = options->no_samples && !options->probe_count && !options->off_cpu
				 ? NULL
				 : stack_writer_create(store, !options->no_symbols);
	return NULL;
}

void writer_destroy(struct writer *writer)
{
	if (!writer)
		return;
	event_writer_destroy(writer->events);
	access_writer_clear(&writer->accesses);
	stack_writer_destroy(writer->stacks);
	store_destroy(writer->store);
	redactor_destroy(writer->redactor);
	free(writer->command);
	free(writer);
}

void writer_set_trigger(struct writer *writer, struct trigger *trigger)
{
	writer->trigger = trigger;
}

static void start_clock(struct writer *writer, int64_t now_ns)
{
	if (writer->origin_ns)
		return;
	writer->origin_ns = now_ns;
	event_writer_begin(writer->events, now_ns);
	// An outcome's id is its constant plus one.
#define X(constant, name, advice)                                              \
	STORE_ROW(writer->store, "outcome", { "id", INTEGER((constant) + 1) }, \
		  { "name", TEXT(name) }, { "advice", TEXT(advice) });
	WALK_OUTCOMES(X)
#undef X
	store_setting(writer->store, "start_monotonic_ns", INTEGER(writer->origin_ns));
	store_setting(writer->store, "start_unix_ns",
		      INTEGER(clock_ns(CLOCK_REALTIME) - (monotonic_ns() - now_ns)));
}

static void on_event(void *context, const struct event *event)
{
	struct writer *writer = context;
	start_clock(writer, monotonic_ns());
	event_writer_add(writer->events, event);
	if (writer->trigger && event->kind == EVENT_PROCESS_EXIT)
		trigger_see_exit(writer->trigger, event->thread->process,
				 event_writer_thread(writer->events, event->thread));
}

static void on_sample(void *context, const struct sample *sample)
{
	struct writer *writer = context;
	struct value stack = store_id(stack_writer_add(writer->stacks, sample));
	writer->last_sample++;
	STORE_QUEUED(writer->store, "sample",
		     { "time_ns", INTEGER(sample->time_ns - writer->origin_ns) },
		     { "thread_id", INTEGER(event_writer_thread(writer->events, sample->thread)) },
		     { "program_id", store_string(writer->store, sample->thread->process->name) },
		     { "stack_id", stack }, { "cpu", INTEGER(sample->cpu) },
		     { "weight", INTEGER(sample->weight) },
		     { "outcome_id", INTEGER(sample->outcome + 1) },
		     { "in_kernel", INTEGER(sample->finished_in_kernel) },
		     { "recovered", INTEGER(sample->recovered) },
		     { "source_id", INTEGER(sample->source->id) });

	for (uint32_t i = 0; i < sample->branch_count; i++) {
		const struct branch *branch = &sample->branches[i];
		uint32_t from = stack_writer_add_address(writer->stacks, sample, branch->from);
		uint32_t to = stack_writer_add_address(writer->stacks, sample, branch->to);
		STORE_ROW(writer->store, "branch", { "sample_id", INTEGER(writer->last_sample) },
			  { "position", INTEGER(i) }, { "from_frame_id", INTEGER(from) },
			  { "to_frame_id", INTEGER(to) },
			  { "mispredicted", INTEGER(branch->mispredicted) },
			  { "cycles", store_id(branch->cycles) });
	}
}

static void on_call(void *context, const struct call *call)
{
	struct writer *writer = context;
	uint32_t thread = event_writer_thread(writer->events, call->thread);
	call_writer_add(writer->store, writer->stacks, writer->redactor, call, ++writer->last_call,
			thread, writer->origin_ns);
	if (writer->trigger)
		trigger_see_call(writer->trigger, call,
				 (struct trigger_rows){ thread, writer->last_call });
}

static void on_wait(void *context, const struct wait *wait)
{
	struct writer *writer = context;
	const struct sample *stack = &wait->stack;
	const struct waker *waker = &wait->waker;
	struct value stack_id = store_id(stack_writer_add_call(writer->stacks, stack));
	uint32_t waker_stack = stack_writer_add_call(writer->stacks, &waker->stack);
	uint32_t waker_thread = waker->stack.thread
					? event_writer_thread(writer->events, waker->stack.thread)
					: event_writer_gone_waker(writer->events, waker->thread_id);
	STORE_QUEUED(writer->store, "wait",
		     { "start_ns", INTEGER(stack->time_ns - writer->origin_ns) },
		     { "duration_ns", INTEGER(wait->duration_ns) },
		     { "weight_ns", INTEGER(wait->weight_ns) },
		     { "thread_id", INTEGER(event_writer_thread(writer->events, stack->thread)) },
		     { "program_id", store_string(writer->store, wait->program) },
		     { "stack_id", stack_id }, { "outcome_id", INTEGER(stack->outcome + 1) },
		     { "still_open", INTEGER(wait->is_open) }, { "reason", INTEGER(wait->reason) },
		     { "waker_kind", INTEGER_IF(waker->kind != WAKER_UNKNOWN, waker->kind) },
		     { "waker_thread_id", store_id(waker_thread) },
		     { "waker_program_id", store_string(writer->store, waker->program) },
		     { "waker_stack_id", store_id(waker_stack) },
		     { "waker_outcome_id", INTEGER_IF(waker_stack, waker->stack.outcome + 1) });
}

static void on_access(void *context, const struct file_access *access)
{
	struct writer *writer = context;
	if (!writer->origin_ns)
		start_clock(writer, monotonic_ns());
	// A path that does not exist may be any argument: git looks for a URL as a folder first.
	struct file_access safe = *access;
	OWNED(free)
	char *redacted = writer->redactor && access->kind == ACCESS_MISSING
				 ? redact_argument(writer->redactor, access->path)
				 : NULL;
	safe.path = redacted ?: access->path;
	access_writer_add(&writer->accesses, writer->store, &safe,
			  event_writer_thread(writer->events, access->thread), writer->origin_ns);
}

static void on_memory(void *context, const struct memory_reading *reading)
{
	struct writer *writer = context;
	STORE_QUEUED(writer->store, "memory_reading",
		     { "thread_id", INTEGER(event_writer_thread(writer->events, reading->thread)) },
		     { "time_ns", INTEGER(reading->time_ns - writer->origin_ns) },
		     { "anonymous_bytes", INTEGER(reading->anonymous_bytes) },
		     { "file_bytes", INTEGER(reading->file_bytes) });
}

static void on_stop_signal(void *context, const struct stop_signal *stop)
{
	struct writer *writer = context;
	STORE_ROW(writer->store, "stop_signal",
		  { "thread_id", INTEGER(event_writer_thread(writer->events, stop->thread)) },
		  { "time_ns", INTEGER(stop->time_ns - writer->origin_ns) },
		  { "signal", INTEGER(stop->signal) });
}

static void on_kernel_code(void *context, uint64_t address, uint32_t size, const char *name)
{
	struct writer *writer = context;
	stack_writer_add_kernel_code(writer->stacks, address, size, name);
}

struct capture_sink writer_sink(struct writer *writer)
{
	return (struct capture_sink){ .context = writer,
				      .event = on_event,
				      .sample = on_sample,
				      .kernel_code = on_kernel_code,
				      .call = on_call,
				      .wait = on_wait,
				      .kernel = writer->stacks ? stack_writer_kernel(writer->stacks)
							       : NULL,
				      .access = on_access,
				      .memory = writer->is_for_agent ? NULL : on_memory,
				      .stop_signal = on_stop_signal,
				      .wants_lines = writer->wants_lines,
				      .wants_all_usage = writer->is_for_flight,
				      .wants_titles = true,
				      .wants_quotas = true };
}

struct store *writer_store(const struct writer *writer)
{
	return writer->store;
}

static char *describe_scope(const struct ember_capture_options *options)
{
	if (options->all_processes)
		return string_copy("-a");
	if (options->cgroup)
		return string_format("--cgroup %s", options->cgroup);

	char *scope = NULL;
	for (size_t i = 0; i < options->pid_count; i++)
		string_append(&scope, "%s%d", i ? "," : "-p ", options->pids[i]);
	return scope;
}

// A command inherits our affinity, and may use no other CPUs.
static long usable_cpus(const struct ember_capture_options *options)
{
	cpu_set_t allowed;
	bool is_command_alone = !options->all_processes && !options->cgroup && !options->pid_count;
	if (is_command_alone && sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		return CPU_COUNT(&allowed);
	return sysconf(_SC_NPROCESSORS_ONLN);
}

static void write_sources(struct store *store, struct source_array sources)
{
	array_each(source, sources) {
		// The source of calls gets no row, since a call names its probe instead. It is last
		// in the list, so this leaves no gap in the ids.
		if (source->kind != SOURCE_CALLS)
			STORE_ROW(store, "source", { "id", INTEGER(source->id) },
				  { "name", TEXT(source->name) },
				  { "kind", TEXT(source_kind_name(source->kind)) },
				  { "unit", TEXT(source->unit) },
				  { "frequency", INTEGER_IF(source->frequency, source->frequency) },
				  { "period", INTEGER_IF(source->period, source->period) });
		// The `info` view describes the first event.
		if (source->id == 1 && source_is_event(source)) {
			store_setting(store, "event", TEXT(source->name));
			store_setting(store, source->frequency ? "frequency" : "period",
				      INTEGER(source->frequency ?: source->period));
		}
	}
}

void writer_begin(struct writer *writer, const struct ember_capture_options *options,
		  struct source_array sources, const struct probes *probes, int64_t start_ns)
{
	struct utsname system;
	uname(&system);
	OWNED(free) char *scope = describe_scope(options);

	start_clock(writer, start_ns);
	if (probes)
		call_writer_add_probes(writer->store, probes);
	store_setting(writer->store, "emberline_version", TEXT(ember_version()));
	store_setting(writer->store, "host", TEXT(system.nodename));
	store_setting(writer->store, "kernel", TEXT(system.release));
	store_setting(writer->store, "machine", TEXT(system.machine));
	store_setting(writer->store, "cpus", INTEGER(usable_cpus(options)));
	store_setting(writer->store, "scope", TEXT(scope));
	store_setting(writer->store, "off_cpu", INTEGER(options->off_cpu));
	store_setting(writer->store, "files", INTEGER(options->files));
	store_setting(writer->store, "redacted", INTEGER(writer->redactor != NULL));
	store_setting(writer->store, "symbolized", INTEGER(!options->no_symbols));
	write_sources(writer->store, sources);
	store_setting(writer->store, "finished", INTEGER(false));
}

void writer_note_command(struct writer *writer, char *const argv[])
{
	size_t count = 0;
	while (argv[count])
		count++;
	CLEANUP(strings_free)
	struct string_array words = redact_arguments(writer->redactor, argv, count);
	free(writer->command);
	writer->command = shell_command(words.items, count, SHELL_ONE_LINE);
	store_setting(writer->store, "command", TEXT(writer->command));
}

const char *writer_command(const struct writer *writer)
{
	return writer->command;
}

int64_t writer_origin_ns(const struct writer *writer)
{
	return writer->origin_ns;
}

struct counter_row {
	struct store *store;
	size_t cpu;
};

// Every counter has a row for CPU 0, so that one which stayed at zero is seen to have.
static void write_counter(void *context, const char *name, uint64_t value)
{
	const struct counter_row *row = context;
	if (value || !row->cpu)
		STORE_REPLACING(row->store, "counter", { "name", TEXT(name) },
				{ "cpu", INTEGER(row->cpu) }, { "value", INTEGER(value) });
}

void writer_store_counters(struct store *store, struct cpu_counters_array counters)
{
	for (size_t cpu = 0; cpu < counters.count; cpu++)
		counters_visit(&counters.items[cpu], write_counter,
			       &(struct counter_row){ store, cpu });
}

static void write_totals(struct writer *writer, struct cpu_counters_array counters, int64_t now_ns)
{
	event_writer_flush(writer->events);
	writer_store_counters(writer->store, counters);
	store_setting(writer->store, "duration_ns", INTEGER(now_ns - writer->origin_ns));
}

void writer_name_frames(struct writer *writer)
{
	if (writer->stacks)
		stack_writer_flush(writer->stacks, false);
}

struct ember_error *writer_commit(struct writer *writer, struct cpu_counters_array counters,
				  int64_t now_ns)
{
	write_totals(writer, counters, now_ns);
	if (writer->trigger)
		trigger_write(writer->trigger, writer->store, writer->origin_ns, now_ns);
	return store_commit(writer->store);
}

struct text_array writer_cgroups(struct writer *writer)
{
	event_writer_flush(writer->events);
	return event_writer_cgroups(writer->events);
}

void writer_add_label(struct writer *writer, const char *cgroup, const char *name,
		      const char *value)
{
	STORE_REPLACING(writer->store, "cgroup_label",
			{ "cgroup_id", store_string(writer->store, cgroup) },
			{ "name", TEXT(name) }, { "value", TEXT(value) });
}

static void end_file(struct writer *writer, struct cpu_counters_array counters, int64_t now_ns,
		     size_t symbol_budget)
{
	if (writer->stacks)
		stack_writer_end_file(writer->stacks, symbol_budget);
	write_totals(writer, counters, now_ns);
	store_setting(writer->store, "finished", INTEGER(true));
	access_writer_clear(&writer->accesses);
	writer->origin_ns = 0;
	writer->last_sample = writer->last_call = 0;
}

struct ember_error *writer_cut(struct writer *writer, const char *path,
			       struct cpu_counters_array counters, int64_t now_ns,
			       size_t symbol_budget)
{
	end_file(writer, counters, now_ns, symbol_budget);
	return store_save_and_empty(writer->store, path, writer->user);
}

// Cuts come often, so the symbols of all files that are in use are kept. Counters are left to the
// flight recorder, which adds them up.
struct ember_error *writer_cut_piece(struct writer *writer, struct kept_piece *piece)
{
	piece->objects = ARRAY_IF(writer->stacks, stack_writer_hold_objects(writer->stacks));
	end_file(writer, (struct cpu_counters_array){ 0 }, piece->end_ns, SIZE_MAX);
	return store_take_and_empty(writer->store, &piece->image, &piece->size);
}

static void write_details(struct writer *writer, ember_progress_callback *callback, void *context)
{
	struct details_progress progress = { .callback = callback, .context = context };
	OWNED(debuginfod_destroy)
	struct debuginfod *client = details_begin(&progress, writer->store);
	stack_writer_flush(writer->stacks, true);
	size_t left;
	for (; (progress.path = stack_writer_next_object(writer->stacks, &left)); progress.done++) {
		progress.total = progress.done + left;
		if (!details_go_on(&progress))
			break;
		stack_writer_finish_object(writer->stacks, client);
	}
}

struct ember_error *writer_finish(struct writer *writer, ember_progress_callback *progress,
				  void *context)
{
	if (writer->stacks)
		write_details(writer, progress, context);
	store_setting(writer->store, "finished", INTEGER(true));
	return store_close(writer->store);
}
