#include "agent/agent.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>

#include "agent/cgroup_labels.h"
#include "agent/kill_switch.h"
#include "agent/listener.h"
#include "agent/packer.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/thread.h"
#include "capture/capture.h"
#include "export/export.h"
#include "recorder/writer.h"
#include "recording/folder_reader.h"

#define FLUSH_TIME (5 * SECOND)
#define STUCK_TIME (30 * SECOND)
// How the memory budget is shared out. Unwind tables take as much again while they are built.
#define TABLE_SHARE 8
#define SYMBOL_SHARE 4
#define RING_SIZE_FOR_EACH_CPU (64 << 10)
#define RING_SIZE_LEAST (4 << 20)

struct agent {
	const struct agent_options *options;
	struct ember_capture_options capture_options;
	struct user *user;
	const struct user *folder_user;
	struct archive *archive;
	struct packer *packer; // or NULL
	struct delivery *deliveries[BACKEND_COUNT];
	size_t delivery_count;
	struct listener *listener;
	struct cgroup_labeller *labeller;
	struct writer *writer;
	struct capture *capture;
	char *const *command; // NULL without one, or with --no-args
	bool has_command;

	int64_t start_unix_ns, due_ns; // of this interval
	struct cpu_counters_array counted; // the counters at the start of this interval
	bool is_failing;

	pthread_mutex_t lock; // for the rest, which the listener's threads use
	pthread_cond_t changed;
	struct agent_counts counts;
	int64_t checked_ns;
	bool wants_cut, is_profiling, has_ended;
};

DEFINE_OWNED(struct agent *, agent_destroy)

static void begin_interval(struct agent *agent, int64_t start_ns)
{
	writer_begin(agent->writer, &agent->capture_options, capture_sources(agent->capture), NULL,
		     start_ns);
	if (agent->command)
		writer_note_command(agent->writer, agent->command);
	agent->start_unix_ns = clock_ns(CLOCK_REALTIME) - (monotonic_ns() - start_ns);
	archive_announce(agent->archive, agent->start_unix_ns + agent->due_ns - start_ns);
}

static void note_counters(struct agent *agent, struct cpu_counters_array cpus)
{
	LOCKED(&agent->lock);
	agent->counts.capture = (struct cpu_counters){ 0 };
	array_each(cpu, cpus)
		for (size_t i = 0; i < COUNTER_COUNT; i++)
			agent->counts.capture.value[i] += cpu->value[i];
}

// Returns what has been counted since the last call.
static struct cpu_counters_array take_counters(struct agent *agent)
{
	struct cpu_counters_array now = capture_counters(agent->capture);
	note_counters(agent, now);
	return counters_take_since(now, &agent->counted);
}

static void save_interval(struct agent *agent, int64_t end_ns)
{
	const struct agent_options *options = agent->options;
	struct text_array cgroups = writer_cgroups(agent->writer);
	array_each(cgroup, cgroups) {
		struct label_pair_array labels = cgroup_labeller_find(agent->labeller, *cgroup);
		array_each(label, labels)
			writer_add_label(agent->writer, *cgroup, label->name, label->value);
	}

	struct interval_file file = { .number = archive_last_number(agent->archive) + 1,
				      .start_unix_ns = agent->start_unix_ns / SECOND * SECOND };
	OWNED(free) char *path = interval_file_path(options->folder, file);
	writer_name_frames(agent->writer);
	OWNED_ARRAY struct cpu_counters_array counters = take_counters(agent);
	// Without a folder, writer_cut() must still be called, to reset the writer. The empty path
	// makes its save fail.
	OWNED(ember_error_destroy)
	struct ember_error *no_folder = archive_keep_folder(agent->archive);
	OWNED(ember_error_destroy)
	struct ember_error *unwritten = writer_cut(agent->writer, no_folder ? "" : path, counters,
						   end_ns, options->memory / SYMBOL_SHARE);
	const struct ember_error *error = no_folder ?: unwritten;
	if (error && !agent->is_failing)
		options->say("losing intervals: %s", ember_error_message(error));
	else if (!error && agent->is_failing)
		options->say("writing intervals again");
	agent->is_failing = error;
	archive_add(agent->archive, file, !error);
	for (size_t i = 0; i < agent->delivery_count; i++)
		delivery_wake(agent->deliveries[i]);
	packer_wake(agent->packer);
	malloc_trim(0);

	LOCKED(&agent->lock);
	agent->counts.intervals++;
	agent->counts.unwritten_intervals += agent->is_failing;
	agent->wants_cut = false;
	pthread_cond_broadcast(&agent->changed);
}

struct agent_counts agent_counts(struct agent *agent)
{
	LOCKED(&agent->lock);
	struct agent_counts counts = agent->counts;
	counts.removed_intervals = archive_removed(agent->archive);
	counts.folder_size = archive_size(agent->archive);
	for (; counts.delivery_count < agent->delivery_count; counts.delivery_count++)
		counts.deliveries[counts.delivery_count] =
			delivery_counts(agent->deliveries[counts.delivery_count]);
	// An interval that was never written also counts as dropped by each delivery, so subtract
	// those.
	for (size_t i = 0; i < counts.delivery_count; i++)
		if (counts.deliveries[i].newly_dropped > counts.unwritten_intervals)
			counts.undelivered_intervals +=
				counts.deliveries[i].newly_dropped - counts.unwritten_intervals;
	return counts;
}

static void write_metrics(void *context, FILE *out)
{
	struct agent_counts counts = agent_counts(context);
	metrics_write(&counts, out);
}

static bool is_healthy(void *context)
{
	struct agent *agent = context;
	LOCKED(&agent->lock);
	return monotonic_ns() - agent->checked_ns < STUCK_TIME;
}

// Asks the main thread to end the interval now, and waits for that. The lock must be held. Returns
// the number of the next interval.
static uint64_t await_cut(struct agent *agent)
{
	agent->wants_cut = true;
	while (agent->wants_cut && !agent->has_ended)
		pthread_cond_wait(&agent->changed, &agent->lock);
	return archive_last_number(agent->archive) + 1;
}

// Waits while `duration_ns` is recorded. Gives the numbers of its intervals, from `*ret_first` up
// to but not including `*ret_end`.
static struct ember_error *await_profile(struct agent *agent, int64_t duration_ns, int socket,
					 uint64_t *ret_first, uint64_t *ret_end)
{
	LOCKED(&agent->lock);
	if (agent->is_profiling)
		return error_new(EBUSY, "another profile is being taken");
	agent->is_profiling = true;
	*ret_first = await_cut(agent);
	int64_t now = monotonic_ns(), end_ns = now + duration_ns;
	struct pollfd client = { .fd = socket, .events = POLLRDHUP };
	for (; now < end_ns && !agent->has_ended && poll(&client, 1, 0) == 0; now = monotonic_ns())
		wait_until(&agent->changed, &agent->lock, clamp(end_ns, now, now + SECOND));
	*ret_end = await_cut(agent);
	agent->is_profiling = false;
	return agent->has_ended ? error_new(ESHUTDOWN, "the agent is stopping") : NULL;
}

static struct ember_error *write_profile(void *context, int64_t duration_ns, int socket, FILE *out)
{
	struct agent *agent = context;
	uint64_t number = 0, end = 0;
	TRY(await_profile(agent, duration_ns, socket, &number, &end));
	WITH_RIGHTS_OF(agent->folder_user);
	CLEANUP(export_input_deinit) struct export_input input = { 0 };
	TRY(folder_open_numbers(agent->options->folder, number, end, &input.reader));
	TRY(profile_load(input.reader, &(struct sample_filter){ 0 }, &input.profile));
	input.profile->title = "emberline"; // in place of a command line
	return export_pprof(&input, out);
}

static struct ember_error *start_capture(struct agent *agent)
{
	struct ember_capture_options *options = &agent->capture_options;
	uint64_t ring_size = (uint64_t)sysconf(_SC_NPROCESSORS_CONF) * RING_SIZE_FOR_EACH_CPU;
	*options = agent->options->capture;
	options->table_memory = agent->options->memory / TABLE_SHARE;
	options->ring_size = options->ring_size
				     ?: ring_size > RING_SIZE_LEAST ? ring_size
								    : RING_SIZE_LEAST;
	TRY(writer_create(NULL, agent->folder_user, options, &agent->writer));
	struct capture_sink sink = writer_sink(agent->writer);
	TRY(capture_create(options, &sink, &agent->capture));
	for (size_t i = 0; capture_notice(agent->capture, i); i++)
		agent->options->say("%s", capture_notice(agent->capture, i));
	agent->due_ns = capture_start_ns(agent->capture) + agent->options->interval_ns;
	begin_interval(agent, capture_start_ns(agent->capture));
	return NULL;
}

struct ember_error *agent_create(const struct agent_options *options, struct agent **ret)
{
	OWNED(agent_destroy) struct agent *agent = NEW(struct agent);
	*agent = (struct agent){ .options = options,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER,
				 .checked_ns = monotonic_ns() };
	TRY(user_create(options->capture.user, &agent->user));
	agent->folder_user = options->folder_is_users ? agent->user : NULL;
	agent->labeller = cgroup_labeller_create(options->pod_logs);
	TRY(archive_open(options, agent->folder_user, &agent->archive));
	for (enum backend_kind kind = 0; kind < BACKEND_COUNT; kind++) {
		if (!options->urls[kind])
			continue;
		TRY(delivery_start(kind, options, agent->folder_user, agent->archive,
				   &agent->deliveries[agent->delivery_count]));
		agent->delivery_count++;
	}
	TRY(start_capture(agent));
	if (!options->never_packs)
		TRY(packer_start(options, agent->folder_user, agent->archive, &agent->packer));
	if (options->listen) {
		TRY(listener_start(options->listen,
				   &(struct listener_source){ agent, write_metrics, is_healthy,
							      write_profile },
				   &agent->listener));
		options->say("listening on %s", listener_url(agent->listener));
	}
	*ret = TAKE(agent);
	return NULL;
}

static void end_requests(struct agent *agent)
{
	LOCKED(&agent->lock);
	agent->has_ended = true;
	pthread_cond_broadcast(&agent->changed);
}

void agent_destroy(struct agent *agent)
{
	if (!agent)
		return;
	end_requests(agent);
	listener_destroy(agent->listener);
	packer_destroy(agent->packer);
	for (size_t i = 0; i < agent->delivery_count; i++)
		delivery_destroy(agent->deliveries[i]);
	capture_destroy(agent->capture);
	writer_destroy(agent->writer);
	archive_close(agent->archive);
	cgroup_labeller_destroy(agent->labeller);
	user_destroy(agent->user);
	array_free(&agent->counted);
	free(agent);
}

struct ember_error *agent_run(struct agent *agent, char *const argv[], pid_t *ret)
{
	const struct ember_capture_options *options = &agent->capture_options;
	TRY(capture_run(agent->capture,
			&(struct launch){
				.argv = argv, .user = agent->user, .names_jit_code = options->jit },
			ret));
	agent->has_command = true;
	agent->command = options->no_arguments ? NULL : argv;
	if (agent->command)
		writer_note_command(agent->writer, argv);
	return NULL;
}

int agent_fd(const struct agent *agent)
{
	return capture_fd(agent->capture);
}

// Returns whether an interval is to end now, and says whether a second has passed.
static bool look_at_clock(struct agent *agent, bool *ret_is_new_second)
{
	int64_t now = monotonic_ns(), interval = agent->options->interval_ns;
	LOCKED(&agent->lock);
	*ret_is_new_second = now - agent->checked_ns >= SECOND;
	agent->checked_ns = *ret_is_new_second ? now : agent->checked_ns;
	bool is_due = now >= agent->due_ns;
	agent->due_ns += is_due ? ((now - agent->due_ns) / interval + 1) * interval : 0;
	return is_due || agent->wants_cut;
}

struct ember_error *agent_poll(struct agent *agent, bool *is_done)
{
	const struct agent_options *options = agent->options;
	bool is_new_second;
	TRY(capture_poll(agent->capture, 0));
	if (look_at_clock(agent, &is_new_second)) {
		int64_t end_ns = capture_cut(agent->capture);
		save_interval(agent, end_ns);
		begin_interval(agent, end_ns);
	}
	if (is_new_second && agent->listener)
		note_counters(agent, capture_counters(agent->capture));
	// A folder that has become unsafe since the start does not stop the agent either.
	if (is_new_second)
		ember_error_destroy(kill_switch_check(options->kill_switch, is_done));
	if (*is_done)
		options->say("stopping, since %s exists", options->kill_switch);
	*is_done |= !agent->has_command && capture_targets_exited(agent->capture);
	return NULL;
}

void agent_finish(struct agent *agent)
{
	end_requests(agent);
	save_interval(agent, capture_stop(agent->capture));
	capture_destroy(TAKE(agent->capture));
	for (size_t i = 0; i < agent->delivery_count; i++)
		delivery_wind_down(agent->deliveries[i], monotonic_ns() + FLUSH_TIME);
	for (size_t i = 0; i < agent->delivery_count; i++)
		delivery_join(agent->deliveries[i]);
}
