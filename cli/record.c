#include <inttypes.h>

#include "base/clock.h"
#include "base/ending.h"
#include "base/memory.h"
#include "call_count.h"
#include "capture/tasks/command.h"
#include "display.h"
#include "progress_line.h"
#include "session.h"
#include "unwind/outcome.h"

struct recording {
	const char *path;
	struct scope scope;
	struct ember_recorder *recorder;
	struct session *session;
	struct progress_line progress;
	bool was_cut_short;

	struct text_array triggers; // without ctrl-c, which the library does not know
	int64_t keep_last_ns, after_ns;
	bool stops_on_request, has_told_of_trigger;
	struct ember_error *failure; // that ended a flight recording, which is still to be written
};

static uint64_t counter(const void *context, const char *name)
{
	const struct recording *recording = context;
	return ember_recorder_counter(recording->recorder, name);
}

static struct ember_error *start(void *context, int *ret_fd)
{
	struct recording *recording = context;
	TRY(ember_recorder_create(recording->path, &recording->scope.options,
				  &recording->recorder));
	*ret_fd = ember_recorder_fd(recording->recorder);
	recording->progress.start_ns = monotonic_ns();
	for (size_t i = 0; ember_recorder_notice(recording->recorder, i); i++)
		say("%s", ember_recorder_notice(recording->recorder, i));
	if (!recording->scope.command && recording->keep_last_ns)
		say("recording to %s, which will get the last %s; Ctrl-C stops", recording->path,
		    display_duration(recording->keep_last_ns).text);
	else if (!recording->scope.command)
		say("recording to %s; Ctrl-C stops", recording->path);
	return NULL;
}

// Starts the command as a recorder would have.
static struct ember_error *run_unrecorded(const struct ember_capture_options *options,
					  char *const argv[], pid_t *ret)
{
	OWNED(user_destroy) struct user *user = NULL;
	TRY(user_create(options->user, &user));
	return command_start(&(struct launch){ .argv = argv,
					       .user = user,
					       .prepare = options->prepare_command,
					       .prepare_context = options->prepare_context },
			     ret);
}

static struct ember_error *run(void *context, char *const argv[], pid_t *ret)
{
	struct recording *recording = context;
	return recording->recorder ? ember_recorder_run(recording->recorder, argv, ret)
				   : run_unrecorded(&recording->scope.options, argv, ret);
}

static void note_request(struct recording *recording)
{
	int number = recording->scope.relay.first_request;
	if (!number || !recording->stops_on_request)
		return;
	OWNED(free) char *name = describe_ending(0, number, false, false);
	ember_recorder_trigger(recording->recorder, number == SIGINT ? "Ctrl-C" : name);
}

static void tell_of_trigger(struct recording *recording, bool goes_on)
{
	const char *cause = ember_recorder_triggered_by(recording->recorder);
	if (!cause || recording->has_told_of_trigger)
		return;
	recording->has_told_of_trigger = true;
	// A later Ctrl-C is no trigger, and ends the recording at once.
	recording->scope.relay.defers_end &= recording->scope.relay.was_asked_to_end;
	progress_line_clear(&recording->progress);
	if (goes_on)
		say("triggered by %s; recording for %s more", cause,
		    display_duration(recording->after_ns).text);
	else
		say("triggered by %s", cause);
}

static struct ember_error *poll_recorder(void *context, bool *is_done)
{
	struct recording *recording = context;
	// The command gets a Ctrl-C too, and its death must not be taken for the cause.
	relay_tend(&recording->scope.relay);
	note_request(recording);
	struct ember_error *error = ember_recorder_poll(recording->recorder, 0);
	if (error) {
		progress_line_clear(&recording->progress);
		error = error_wrap(error, "recording has stopped, keeping what was saved");
		if (!recording->keep_last_ns)
			return error;
		recording->failure = error;
	}
	*is_done = error || ember_recorder_is_due(recording->recorder);
	tell_of_trigger(recording, !*is_done);
	// A command has the terminal to itself, and its end is noticed by waiting for it.
	if (recording->scope.command)
		return NULL;

	*is_done |= ember_recorder_targets_exited(recording->recorder);
	progress_line_show(&recording->progress,
			   "%" PRId64 " s, %" PRIu64 " samples, %" PRIu64 " execs",
			   (monotonic_ns() - recording->progress.start_ns) / SECOND,
			   counter(recording, "samples.total"), counter(recording, "events.exec"));
	return NULL;
}

static bool on_progress(void *context, const char *path, size_t done, size_t total)
{
	struct recording *recording = context;
	// The Ctrl-C that ended the recording may arrive twice, from the terminal and from sudo.
	bool is_interrupted = session_is_interrupted(recording->session);
	if (is_interrupted && progress_line_is_slow(&recording->progress))
		recording->was_cut_short = true;
	progress_line_show(&recording->progress,
			   "reading debug information (Ctrl-C skips) %zu/%zu: %s", done + 1, total,
			   path);
	return !recording->was_cut_short;
}

static char *describe_samples(const struct recording *recording)
{
	OWNED(free) char *reasons = NULL;
	for (enum walk_outcome i = 0; i < WALK_OUTCOME_COUNT; i++) {
		OWNED(free) char *name = string_format("walks.%s", walk_outcome_name(i));
		uint64_t count = counter(recording, name);
		if (count && i != WALK_COMPLETE && i != WALK_KERNEL_ONLY)
			string_append(&reasons, "%s%" PRIu64 " %s", reasons ? ", " : " (", count,
				      walk_outcome_name(i));
	}
	return string_format(
		"%" PRIu64 " sample%s: %" PRIu64 " complete, %" PRIu64 " kernel only, %" PRIu64
		" incomplete%s%s; ",
		counter(recording, "samples.total"),
		counter(recording, "samples.total") == 1 ? "" : "s",
		counter(recording, "samples.complete"), counter(recording, "samples.kernel_only"),
		counter(recording, "samples.incomplete"), reasons ?: "", reasons ? ")" : "");
}

static void print_summary(const struct recording *recording)
{
	OWNED(free)
	char *samples = recording->scope.options.no_samples ? NULL : describe_samples(recording);
	OWNED(free) char *verdict = NULL;
	ember_recorder_verdict(recording->recorder, &verdict);
	uint64_t execs = counter(recording, "events.exec");
	OWNED(free)
	char *calls = recording->scope.probes.count || counter(recording, "calls.total")
			      ? describe_calls(counter, recording, false)
			      : NULL;
	uint64_t wait_count = counter(recording, "waits.total");
	OWNED(free)
	char *waits = recording->scope.options.off_cpu
			      ? string_format("%" PRIu64 " wait%s; ", wait_count,
					      wait_count == 1 ? "" : "s")
			      : NULL;
	const char *path = ember_recorder_path(recording->recorder);
	if (strcmp(path, recording->path) != 0)
		say("%s was moved or removed, so the recording is elsewhere", recording->path);
	say("%s%s%s%" PRIu64 " exec%s; %s; wrote %s%s", samples ?: "", waits ?: "", calls ?: "",
	    execs, execs == 1 ? "" : "s", verdict, path,
	    recording->was_cut_short ? ", without all of its lines and inlined calls" : "");
}

static struct ember_error *finish(void *context, struct session *session)
{
	struct recording *recording = context;
	recording->session = session;
	recording->progress.start_ns = monotonic_ns();
	note_request(recording);
	struct ember_error *error =
		ember_recorder_finish(recording->recorder, on_progress, recording);
	progress_line_clear(&recording->progress);
	TRY(error);
	tell_of_trigger(recording, false);
	if (recording->triggers.count && !recording->has_told_of_trigger)
		say("no trigger fired");
	print_summary(recording);
	return TAKE(recording->failure);
}

static void release(void *context)
{
	struct recording *recording = context;
	ember_recorder_destroy(TAKE(recording->recorder));
	scope_deinit(&recording->scope);
	array_free(&recording->triggers);
	ember_error_destroy(recording->failure);
}

// The library takes several events with commas between them.
static const char *parse_event(const char *text, void *target)
{
	char **events = target;
	string_append(events, "%s%s", *events ? "," : "", text);
	return NULL;
}

static const char *parse_trigger(const char *text, void *target)
{
	struct recording *recording = target;
	if (strcasecmp(text, "ctrl-c") == 0)
		recording->stops_on_request = true;
	else
		array_push(&recording->triggers, text);
	return NULL;
}

// clang-format off
#define FLIGHT_OPTIONS(recording) \
	{ 0, "keep-last", "DURATION", parse_duration, &(recording).keep_last_ns, "keep only the latest stretch, in memory, and write it at the end" }, \
	{ 0, "keep-size", "SIZE", parse_size, &(recording).scope.options.keep_size, "the memory that it may take (256M)" }, \
	{ 0, "stop-on", "TRIGGER", parse_trigger, &(recording), "end at a SPEC's call, failure[:PROGRAM], oom[:PROGRAM] or ctrl-c" }, \
	{ 0, "after", "DURATION", parse_duration, &(recording).after_ns, "go on for this long after the trigger" }
// clang-format on

static void choose_triggers(struct recording *recording, const struct command *command)
{
	struct ember_capture_options *options = &recording->scope.options;
	bool has_trigger = recording->triggers.count || recording->stops_on_request;
	if (options->keep_size && !recording->keep_last_ns)
		command_misused(command, "--keep-size goes with --keep-last");
	if (recording->after_ns && !has_trigger && !recording->keep_last_ns)
		command_misused(command, "--after goes with --stop-on or --keep-last");
	options->keep_last_ns = (uint64_t)recording->keep_last_ns;
	options->after_ns = (uint64_t)recording->after_ns;
	options->stop_on = recording->triggers.items;
	options->stop_on_count = recording->triggers.count;
	// Whoever gives up waiting for another trigger does not want to wait for --after as well.
	recording->stops_on_request |= recording->keep_last_ns && !has_trigger;
	recording->scope.relay.defers_end = recording->stops_on_request && recording->after_ns;
}

static void check_options(const struct recording *recording, const struct command *command)
{
	const struct ember_capture_options *options = &recording->scope.options;
	if (options->no_samples &&
	    (options->event || options->frequency || options->period || options->branches))
		command_misused(command, "--no-samples contradicts -e, -F, -c and --lbr");
	if (recording->scope.is_best_effort && !recording->scope.command)
		command_misused(command, "--best-effort is for a command: give -- COMMAND");
	if (options->jit && !recording->scope.command)
		command_misused(
			command,
			"--jit sets the environment of a command; one that already runs needs its own flags");
	if (strcmp(recording->path, "-") == 0)
		command_misused(command,
				"a recording is a database, and cannot go to standard output");
}

int command_record(const struct command *command, int argc, char **argv)
{
	struct recording recording = { .path = DEFAULT_RECORDING };
	struct ember_capture_options *options = &recording.scope.options;
	OWNED(free) char *events = NULL;
	OWNED_ARRAY struct text_array patterns = { 0 };
	bool with_branches = false, with_calls = false, no_files = false;
	const struct option_spec specs[] = {
		{ 'o', "output", "FILE", parse_string, &recording.path,
		  "the recording (" DEFAULT_RECORDING ")" },
		{ 'F', "frequency", "HZ", parse_frequency, &options->frequency,
		  "samples a second on each CPU, or max (999)" },
		{ 'c', "period", "PERIOD", parse_count, &options->period,
		  "events for each sample, in place of -F" },
		{ 'e', "event", "EVENT", parse_event, &events,
		  "what to sample, such as cycles,page-faults/period=10/ (cpu-clock)" },
		{ 'g', "stacks", NULL, NULL, &(bool){ false },
		  "changes nothing: stacks are always taken" },
		{ 0, "off-cpu", NULL, NULL, &options->off_cpu,
		  "also record where threads are blocked, and who woke them" },
		{ 0, "jit", NULL, NULL, &options->jit,
		  "have Node and Java write perf maps, for unknown versions" },
		{ 0, "lbr", NULL, NULL, &with_branches,
		  "keep the last branches before each sample" },
		{ 0, "lbr-call-stack", NULL, NULL, &with_calls,
		  "keep the processor's own call stack" },
		{ 0, "no-symbols", NULL, NULL, &options->no_symbols,
		  "leave frames unnamed, for emberline symbolize" },
		{ 0, "no-samples", NULL, NULL, &options->no_samples,
		  "record only the lifecycle of processes" },
		{ 0, "files", NULL, NULL, &options->files,
		  "record which files are read and written (the default for a command)" },
		{ 0, "no-files", NULL, NULL, &no_files, "leave files out, as --no-args does too" },
		{ 0, "redact", NULL, NULL, &options->redact,
		  "store no token, password or key from a command line" },
		{ 0, "redact-pattern", "REGEX", parse_strings, &patterns,
		  "also redact whatever matches this" },
		{ 0, "best-effort", NULL, NULL, &recording.scope.is_best_effort,
		  "run the command, and keep its status, even if recording fails" },
		{ 0, "table-memory", "SIZE", parse_size, &options->table_memory,
		  "the budget for unwind tables (16M)" },
		{ 0, "probe", "SPEC", parse_strings, &recording.scope.probes,
		  "also record these calls; see emberline trace --help" },
		FILTER_OPTIONS(recording.scope),
		FLIGHT_OPTIONS(recording),
		SCOPE_OPTIONS(recording.scope),
		LIFECYCLE_OPTIONS(recording.scope),
		{ 0 },
	};
	scope_finish(&recording.scope, command, options_parse(command, specs, argc, argv));
	options->event = events;
	choose_triggers(&recording, command);
	options->redact_patterns = patterns.items;
	options->redact_pattern_count = patterns.count;
	options->branches = with_calls	    ? EMBER_BRANCHES_CALL_STACK
			    : with_branches ? EMBER_BRANCHES_ANY
					    : EMBER_BRANCHES_NONE;
	if (options->files && no_files)
		command_misused(command, "--files contradicts --no-files");
	// Paths reveal as much as arguments do.
	options->files |= !no_files && !options->no_arguments && !options->pid_count &&
			  !options->cgroup && !options->all_processes;
	check_options(&recording, command);
	return session_run(
		command, &recording.scope,
		&(struct consumer){ &recording, start, run, poll_recorder, finish, release });
}
