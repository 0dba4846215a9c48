// The public recorder. It joins a capture to a writer, and commits what has been written about once
// a second, so that a recording can be read while it grows and survives a crash.
#include <errno.h>

#include "base/clock.h"
#include "base/memory.h"
#include "capture/capture.h"
#include "library/sized.h"
#include "model/verdict_text.h"
#include "recorder/writer.h"
#include "recording/store.h"

#define COMMIT_INTERVAL SECOND

struct ember_recorder {
	char *path;
	struct user *user;
	struct writer *writer;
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
	TRY(writer_create(path, recorder->user, &options, &recorder->writer));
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
	if (!recorder->committed_ns && looks_runnable(recorder, argv)) {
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

struct ember_error *ember_recorder_poll(struct ember_recorder *recorder, int timeout_ms)
{
	TRY(check_running(recorder));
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

struct ember_error *ember_recorder_finish(struct ember_recorder *recorder,
					  ember_progress_callback *progress, void *context)
{
	TRY(check_running(recorder));
	struct ember_error *error = commit(recorder, capture_stop(recorder->capture));
	// The kernel's memory goes before the debug information comes.
	capture_destroy(TAKE(recorder->capture));
	return error ?: writer_finish(recorder->writer, progress, context);
}

const char *ember_recorder_path(const struct ember_recorder *recorder)
{
	return store_other_path(writer_store(recorder->writer)) ?: recorder->path;
}

uint64_t ember_recorder_counter(const struct ember_recorder *recorder, const char *name)
{
	return counters_sum(recorder->counters, name);
}

enum ember_verdict ember_recorder_verdict(const struct ember_recorder *recorder, char **ret_summary)
{
	struct verdict verdict = verdict_of_capture(recorder->counters);
	if (ret_summary)
		*ret_summary = verdict_summary(&verdict);
	return verdict.level;
}
