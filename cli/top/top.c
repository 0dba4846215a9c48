#include "base/clock.h"
#include "base/memory.h"
#include "base/shell.h"
#include "base/thread.h"
#include "capture/capture.h"
#include "display.h"
#include "model/verdict_text.h"
#include "session.h"
#include "top/viewer.h"

#define PROGRESS_INTERVAL (40 * MILLISECOND)
// How long the command may take to end before the user is told of the wait.
#define PATIENCE SECOND

struct top {
	struct scope scope;
	struct user *user;
	struct capture *capture;
	struct kernel_symbols *kernel;
	struct namer *namer;
	struct transcript transcript;
	struct feed feed;
	struct viewer viewer;
};

static void on_event(void *context, const struct event *event)
{
	struct feed *feed = &((struct top *)context)->feed;
	const struct process *process = event->thread->process;
	LOCKED(&feed->lock);
	tally_add_event(feed->tally, event);
	if (event->kind == EVENT_PROCESS_EXIT && process->is_command) {
		OWNED(free)
		char *ending =
			process_state(process->end_ns, process->wait_status, process->oom_killed);
		snprintf(feed->progress.command_ending, sizeof(feed->progress.command_ending), "%s",
			 ending);
		feed->command = 0;
	}
}

static void on_sample(void *context, const struct sample *sample)
{
	struct top *top = context;
	LOCKED(&top->feed.lock);
	tally_add_sample(top->feed.tally, top->namer, sample);
}

static void on_kernel_code(void *context, uint64_t address, uint32_t size, const char *name)
{
	struct top *top = context;
	kernel_symbols_add(top->kernel, address, size, name);
}

static struct ember_error *start(void *context, int *ret_fd)
{
	struct top *top = context;
	struct ember_capture_options *options = &top->scope.options;
	options->no_failed_execs = true;
	TRY(user_create(options->user, &top->user));
	if (top->scope.command)
		TRY(transcript_open(&top->transcript, top->user));
	TRY(terminal_create(&top->transcript, &top->viewer.terminal));
	top->feed.tally = tally_create();
	top->kernel = kernel_symbols_create();
	top->namer = namer_create(top->kernel);
	TRY(capture_create(options,
			   &(struct capture_sink){ .context = top,
						   .event = on_event,
						   .sample = on_sample,
						   .kernel_code = on_kernel_code,
						   .wants_titles = true },
			   &top->capture));
	for (size_t i = 0; capture_notice(top->capture, i); i++)
		array_push(&top->viewer.view.notices, string_copy(capture_notice(top->capture, i)));
	top->feed.progress.start_ns = capture_start_ns(top->capture);
	*ret_fd = capture_fd(top->capture);
	return NULL;
}

static struct ember_error *run(void *context, char *const argv[], pid_t *ret)
{
	struct top *top = context;
	struct launch launch = { .argv = argv,
				 .user = top->user,
				 .terminal_fd = top->transcript.command_fd,
				 .names_jit_code = top->scope.options.jit };
	struct ember_error *error = capture_run(top->capture, &launch, ret);
	close_fd(&top->transcript.command_fd);
	top->feed.command = *ret;
	top->viewer.view.transcript = &top->transcript;
	return error;
}

static void publish_progress(struct top *top, int64_t now_ns, bool is_stopped)
{
	struct cpu_counters_array counters = capture_counters(top->capture);
	struct progress progress = top->feed.progress;
	progress.now_ns = now_ns;
	progress.is_stopped = is_stopped;
	progress.samples = counters_sum(counters, "samples.total");
	progress.incomplete = counters_sum(counters, "samples.incomplete");
	progress.lost = counters_sum(counters, "samples.lost");
	progress.verdict = verdict_of_capture(counters);

	LOCKED(&top->feed.lock);
	top->feed.progress = progress;
}

static struct ember_error *poll_capture(void *context, bool *is_done)
{
	struct top *top = context;
	struct ember_error *error = capture_poll(top->capture, 0);
	kernel_symbols_check_modules(top->kernel);
	if (error) {
		viewer_stop(&top->viewer);
		transcript_print(&top->transcript, true);
		return error;
	}
	if (monotonic_ns() - top->feed.progress.now_ns > PROGRESS_INTERVAL)
		publish_progress(top, monotonic_ns(), false);
	*is_done = !top->scope.command && capture_targets_exited(top->capture);
	// Only now, so that a command that cannot be run never clears the screen.
	return top->viewer.is_running ? NULL : viewer_start(&top->viewer);
}

static void see_command_out(struct top *top, struct session *session)
{
	int64_t remind_ns = monotonic_ns() + PATIENCE;
	for (int timeout_ms = 0; session_wait(session, top->transcript.fd, timeout_ms);
	     timeout_ms = PATIENCE / MILLISECOND) {
		transcript_read(&top->transcript);
		transcript_print(&top->transcript, false);
		if (monotonic_ns() > remind_ns) {
			say("waiting for the command to end; Ctrl-C interrupts it, and then kills it");
			remind_ns = INT64_MAX;
		}
	}
	transcript_print(&top->transcript, true);
}

static struct ember_error *finish(void *context, struct session *session)
{
	struct top *top = context;
	publish_progress(top, capture_stop(top->capture), true);
	OWNED(free) char *verdict = verdict_summary(&top->feed.progress.verdict);
	// The view may be left open for days, and the kernel should not pay for that.
	capture_destroy(TAKE(top->capture));

	// Keep the view open until the user quits, unless --duration was given.
	while (!top->scope.duration_ns && !session_was_interrupted(session))
		session_wait(session, -1, -1);
	viewer_stop(&top->viewer);
	see_command_out(top, session);
	say("%s samples, %s incomplete; %s", display_count(top->feed.progress.samples).text,
	    display_count(top->feed.progress.incomplete).text, verdict);
	return NULL;
}

static void release(void *context)
{
	struct top *top = context;
	terminal_destroy(top->viewer.terminal);
	capture_destroy(top->capture);
	array_each(notice, top->viewer.view.notices)
		free(*notice);
	array_free(&top->viewer.view.notices);
	transcript_deinit(&top->transcript);
	tally_destroy(top->feed.tally);
	namer_destroy(top->namer);
	kernel_symbols_destroy(top->kernel);
	user_destroy(top->user);
	scope_deinit(&top->scope);
}

static char *describe_scope(const struct scope *scope)
{
	char *text = string_copy(scope->options.all_processes ? "every process" : scope->options.cgroup ?: "");
	array_each(pid, scope->pids)
		string_append(&text, "%s%d", *text ? "," : "PID ", *pid);
	size_t count = 0;
	while (scope->command && scope->command[count])
		count++;
	if (count) {
		OWNED(free) char *command = shell_command(scope->command, count, SHELL_ONE_LINE);
		string_append(&text, "%s%s", *text ? " and " : "", command);
	}
	return text;
}

int command_top(const struct command *command, int argc, char **argv)
{
	struct top top = { .scope.relay.is_detached = true,
			   .transcript = { .fd = -1, .command_fd = -1 },
			   .feed.lock = PTHREAD_MUTEX_INITIALIZER,
			   .viewer.feed = &top.feed };
	const struct option_spec specs[] = {
		{ 'F', "frequency", "HZ", parse_frequency, &top.scope.options.frequency,
		  "samples a second on each CPU, or max (999)" },
		{ 0, "jit", NULL, NULL, &top.scope.options.jit,
		  "have Node and Java write perf maps, for unknown versions" },
		{ 0, "no-args", NULL, NULL, &top.scope.options.no_arguments,
		  "leave arguments out" },
		SCOPE_OPTIONS(top.scope),
		{ 0 },
	};
	scope_finish(&top.scope, command, options_parse(command, specs, argc, argv));
	OWNED(free) char *title = describe_scope(&top.scope);
	top.viewer.view.title = title;
	return session_run(command, &top.scope,
			   &(struct consumer){ &top, start, run, poll_capture, finish, release });
}
