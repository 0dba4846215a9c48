// The public recorder. It joins a capture to a writer, and commits what has been written about once
// a second, so that a recording can be read while it grows and survives a crash. With
// `keep_last_ns`, a flight recorder takes what is written instead, and there is no file until the
// finish.
#include <errno.h>

#include "base/clock.h"
#include "base/memory.h"
#include "capture/capture.h"
#include "library/sized.h"
#include "model/verdict_text.h"
#include "recorder/flight.h"
#include "recorder/writer.h"
#include "recording/store.h"

#define COMMIT_INTERVAL SECOND
#define DURATION_LIMIT (UINT64_C(1) << 60)

struct ember_recorder {
	char *path;
	struct user *user;
	struct writer *writer;
	struct flight *flight; // or NULL
	struct trigger trigger;
	int64_t after_ns;
	struct capture *capture; // NULL once finished
	struct cpu_counters_array counters; // as of the last commit
	int64_t committed_ns;
	bool with_arguments, names_jit_code;
};

DEFINE_OWNED(struct ember_recorder *, ember_recorder_destroy)

const char *ember_version(void)
{
	return EMBERLINE_VERSION;
}

// The triggers that are probes go after the others, in `ret_specs`, and the options point at that.
static struct ember_error *prepare_trigger(struct ember_recorder *recorder,
					   struct ember_capture_options *options,
					   struct text_array *ret_specs)
{
	if (options->keep_last_ns > DURATION_LIMIT || options->after_ns > DURATION_LIMIT)
		return error_new(ERANGE, "the time before or after a trigger is too long");
	if (options->between && options->stop_on_count)
		return error_new(EINVAL, "between cannot be combined with stop_on");
	recorder->after_ns = (int64_t)options->after_ns;
	TRY(trigger_init(&recorder->trigger, options));
	for (size_t i = 0; i < options->probe_count; i++)
		array_push(ret_specs, options->probes[i]);
	array_each(spec, recorder->trigger.specs)
		array_push(ret_specs, *spec);
	options->probes = ret_specs->items;
	options->probe_count = ret_specs->count;
	options->stop_on_count = recorder->trigger.specs.count;
	return NULL;
}

struct ember_error *ember_recorder_create(const char *path,
					  const struct ember_capture_options *given,
					  struct ember_recorder **ret)
{
	struct ember_capture_options options;
	TRY(READ_SIZED(struct ember_capture_options, given, &options));

	OWNED(ember_recorder_destroy) struct ember_recorder *recorder = NEW(struct ember_recorder);
	recorder->path = string_copy(path);
	recorder->with_arguments = !options.no_arguments;
	recorder->names_jit_code = options.jit;
	TRY(user_create(options.user, &recorder->user));
	OWNED_ARRAY struct text_array specs = { 0 };
	TRY(prepare_trigger(recorder, &options, &specs));
	if (options.keep_last_ns)
		TRY(flight_create(path, recorder->user, &options, &recorder->trigger,
				  &recorder->flight));
	TRY(writer_create(recorder->flight ? NULL : path, recorder->user, &options,
			  &recorder->writer));
	writer_set_trigger(recorder->writer, &recorder->trigger);
	struct capture_sink sink = writer_sink(recorder->writer);
	TRY(capture_create(&options, &sink, &recorder->capture));
	writer_begin(recorder->writer, &options, capture_sources(recorder->capture),
		     capture_probes(recorder->capture), capture_start_ns(recorder->capture));
	*ret = TAKE(recorder);
	return NULL;
}

void ember_recorder_destroy(struct ember_recorder *recorder)
{
	if (!recorder)
		return;
	capture_destroy(recorder->capture);
	writer_destroy(recorder->writer);
	flight_destroy(recorder->flight);
	trigger_deinit(&recorder->trigger);
	user_destroy(recorder->user);
	array_free(&recorder->counters);
	free(recorder->path);
	free(recorder);
}

static struct ember_error *check_running(const struct ember_recorder *recorder)
{
	return recorder->capture ? NULL : error_new(EINVAL, "the recording has already finished");
}

static struct ember_error *commit(struct ember_recorder *recorder, int64_t now_ns)
{
	writer_name_frames(recorder->writer);
	struct cpu_counters_array counters = capture_counters(recorder->capture);
	array_clear(&recorder->counters);
	array_each(cpu, counters)
		array_push(&recorder->counters, *cpu);
	recorder->committed_ns = now_ns;
	return writer_commit(recorder->writer, counters, now_ns);
}

static bool looks_runnable(const struct ember_recorder *recorder, char *const argv[])
{
	CLEANUP(user_return_rights) struct borrowed_rights rights = { 0 };
	OWNED(ember_error_destroy)
	struct ember_error *error = user_borrow_rights(recorder->user, &rights);
	OWNED(free) char *program = !error && argv && argv[0] ? command_find(argv[0]) : NULL;
	return program;
}

// Files that appeared in a folder while the command was emptying it would make `rm -r` fail. So the
// recording goes into place just before the command starts, and is taken back if the exec fails.
struct ember_error *ember_recorder_run(struct ember_recorder *recorder, char *const argv[],
				       pid_t *ret)
{
	TRY(check_running(recorder));
	struct store *store = writer_store(recorder->writer);
	if (!recorder->flight && !recorder->committed_ns && looks_runnable(recorder, argv)) {
		store_begin_trial(store);
		// The first poll is still to commit, and will meet any error again.
		ember_error_destroy(commit(recorder, monotonic_ns()));
		recorder->committed_ns = 0;
	}
	OWNED(ember_error_destroy)
	struct ember_error *error =
		capture_run(recorder->capture,
			    &(struct launch){ .argv = argv,
					      .user = recorder->user,
					      .names_jit_code = recorder->names_jit_code },
			    ret);
	OWNED(ember_error_destroy) struct ember_error *undo_error = store_end_trial(store, !error);
	if (error)
		return undo_error ? error_wrap(TAKE(error), "%s", ember_error_message(undo_error))
				  : TAKE(error);
	writer_note_command(recorder->writer,
			    recorder->with_arguments ? argv : (char *[]){ argv[0], NULL });
	return NULL;
}

const char *ember_recorder_notice(const struct ember_recorder *recorder, size_t index)
{
	return recorder->capture ? capture_notice(recorder->capture, index) : NULL;
}

int ember_recorder_fd(const struct ember_recorder *recorder)
{
	return recorder->capture ? capture_fd(recorder->capture) : -1;
}

static struct ember_error *poll_flight(struct ember_recorder *recorder, int timeout_ms)
{
	if (flight_is_full(recorder->flight))
		return error_new(ENOBUFS, "there is no room for more; finish the recording");
	TRY(capture_poll(recorder->capture, timeout_ms));
	return flight_advance(recorder->flight, recorder->capture, recorder->writer);
}

struct ember_error *ember_recorder_poll(struct ember_recorder *recorder, int timeout_ms)
{
	TRY(check_running(recorder));
	if (recorder->flight)
		return poll_flight(recorder, timeout_ms);
	// The first commit puts the file in place, unless a command already has.
	if (!recorder->committed_ns)
		TRY(commit(recorder, monotonic_ns()));

	TRY(capture_poll(recorder->capture, timeout_ms));
	int64_t now = monotonic_ns();
	return now - recorder->committed_ns >= COMMIT_INTERVAL ? commit(recorder, now) : NULL;
}

bool ember_recorder_targets_exited(const struct ember_recorder *recorder)
{
	return recorder->capture && capture_targets_exited(recorder->capture);
}

void ember_recorder_trigger(struct ember_recorder *recorder, const char *reason)
{
	trigger_request(&recorder->trigger, reason ?: "a request");
}

const char *ember_recorder_triggered_by(const struct ember_recorder *recorder)
{
	return recorder->trigger.description;
}

bool ember_recorder_is_due(const struct ember_recorder *recorder)
{
	return trigger_has_fired(&recorder->trigger) &&
	       (monotonic_ns() - recorder->trigger.time_ns >= recorder->after_ns ||
		(recorder->flight && flight_is_full(recorder->flight)));
}

struct ember_error *ember_recorder_finish(struct ember_recorder *recorder,
					  ember_progress_callback *progress, void *context)
{
	TRY(check_running(recorder));
	struct flight *flight = recorder->flight;
	// Stopping reports the calls that are still open, and those are no reason for it.
	capture_drain(recorder->capture);
	recorder->trigger.is_disarmed = true;
	int64_t end_ns = capture_stop(recorder->capture);
	struct ember_error *error =
		flight ? flight_stop(flight, recorder->capture, recorder->writer, end_ns)
		       : commit(recorder, end_ns);
	// The kernel's memory goes before the debug information comes.
	capture_destroy(TAKE(recorder->capture));
	TRY(error);
	return flight ? flight_write(flight, writer_command(recorder->writer), progress, context)
		      : writer_finish(recorder->writer, progress, context);
}

const char *ember_recorder_path(const struct ember_recorder *recorder)
{
	return store_other_path(recorder->flight ? flight_store(recorder->flight)
						 : writer_store(recorder->writer))
		       ?: recorder->path;
}

static struct cpu_counters_array counters_of(const struct ember_recorder *recorder)
{
	return recorder->flight ? flight_counters(recorder->flight) : recorder->counters;
}

uint64_t ember_recorder_counter(const struct ember_recorder *recorder, const char *name)
{
	return counters_sum(counters_of(recorder), name);
}

enum ember_verdict ember_recorder_verdict(const struct ember_recorder *recorder, char **ret_summary)
{
	struct verdict verdict = verdict_of_capture(counters_of(recorder));
	if (ret_summary)
		*ret_summary = verdict_summary(&verdict);
	return verdict.level;
}
