#include "watch.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"
#include "capture/capture.h"
#include "live_log.h"
#include "model/verdict_text.h"
#include "session.h"

static const char *const kind_names[EVENT_USAGE] = {
	[EVENT_PROCESS_START] = "fork",	       [EVENT_EXEC] = "exec",
	[EVENT_FAILED_EXEC] = "failed_exec",   [EVENT_PROCESS_EXIT] = "exit",
	[EVENT_THREAD_START] = "thread_start", [EVENT_RENAME] = "rename",
	[EVENT_THREAD_EXIT] = "thread_exit",
};

#define KINDS_IN_TEXT (1U << EVENT_EXEC | 1U << EVENT_FAILED_EXEC | 1U << EVENT_PROCESS_EXIT)
#define ALL_KINDS ((1U << COUNT_OF(kind_names)) - 1)

struct filter {
	unsigned kinds; // a bit for each
	const char *name;
	bool only_failures;
	int64_t least_duration_ns;
};

// A search of PATH fails in each folder before the right one, so the line about a failed exec is
// held back until it is known to be the last try.
struct held_line {
	uint64_t key; // the thread
	int64_t time_ns;
	char *program, *text;
};

#define LONGEST_HOLD (200 * MILLISECOND)

struct watcher {
	struct scope scope;
	struct filter filter;
	struct live_log log;
	bool as_json, shows_every_try;

	struct held_line *held; // map
	struct user *user;
	struct capture *capture;
	int64_t origin_ns;
	uint64_t lost;
	struct {
		uint64_t key;
		struct string_list value;
	} * arguments; // map, of the processes that have not exited; owns the bytes
};

static bool has_name(const struct filter *filter, const struct event *event)
{
	const char *name = event->kind == EVENT_FAILED_EXEC ? basename(event->exec->path)
							    : event->thread->process->name;
	return !filter->name || fnmatch(filter->name, name, 0) == 0;
}

static bool passes(const struct filter *filter, const struct event *event)
{
	const struct process *process = event->thread->process;
	bool is_exit = event->kind == EVENT_PROCESS_EXIT;
	if (!(filter->kinds >> event->kind & 1) || !has_name(filter, event))
		return false;
	if (filter->only_failures && event->kind != EVENT_FAILED_EXEC &&
	    !(is_exit && process->wait_status))
		return false;
	return !filter->least_duration_ns ||
	       (is_exit && process->end_ns - process->start_ns >= filter->least_duration_ns);
}

// Tasks that were there before are announced too, and one whose start was lost is made up.
static bool has_just_happened(const struct watcher *watcher, const struct event *event)
{
	if (!watcher->log.out) // watching has not begun
		return false;
	if (event->kind == EVENT_PROCESS_START)
		return event->thread->process->origin == ORIGIN_FORK ||
		       event->thread->process->origin == ORIGIN_VFORK;
	if (event->kind == EVENT_THREAD_START)
		return event->time_ns >= watcher->origin_ns;
	return !event->exec || !event->exec->is_earlier;
}

static void forget_arguments(struct watcher *watcher, uint64_t process_id)
{
	free((char *)hmget(watcher->arguments, process_id).bytes);
	(void)hmdel(watcher->arguments, process_id);
}

static void settle_held(struct watcher *watcher, struct held_line held, bool is_printed)
{
	if (is_printed) {
		fputs(held.text, watcher->log.out);
		live_log_end_line(&watcher->log);
	}
	free(held.program);
	free(held.text);
	(void)hmdel(watcher->held, held.key);
}

static void print(struct watcher *watcher, const struct event *event)
{
	struct watched watched = { event, kind_names[event->kind],
				   event->time_ns - watcher->origin_ns,
				   hmget(watcher->arguments, event->thread->process->id) };
	struct held_line held = { .key = event->thread->id, .time_ns = event->time_ns };
	size_t size;
	bool is_held = event->kind == EVENT_FAILED_EXEC && !watcher->shows_every_try;
	FILE *memory = is_held ? memory_stream(&held.text, &size) : NULL;

	(watcher->as_json ? watch_print_json : watch_print_text)(&watched,
								 memory ?: watcher->log.out);
	live_log_end_line(&watcher->log);
	if (memory && fclose(memory) == 0) {
		held.program = string_copy(basename(event->exec->path));
		hmputs(watcher->held, held);
	}
}

static void on_event(void *context, const struct event *event)
{
	struct watcher *watcher = context;
	const struct process *process = event->thread->process;
	struct held_line held = hmgets(watcher->held, event->thread->id);
	if (held.text)
		settle_held(watcher, held,
			    !event->exec || strcmp(basename(event->exec->path), held.program) != 0);
	if (event->kind == EVENT_EXEC && event->exec->arguments.bytes) {
		struct string_list copy = event->exec->arguments;
		copy.bytes = memcpy(memory_resize(NULL, copy.size), copy.bytes, copy.size);
		forget_arguments(watcher, process->id);
		hmput(watcher->arguments, process->id, copy);
	}

	if (has_just_happened(watcher, event) && passes(&watcher->filter, event))
		print(watcher, event);
	if (event->kind == EVENT_USAGE && process->thread_count == 1)
		forget_arguments(watcher, process->id);
}

static struct ember_error *start(void *context, int *ret_fd)
{
	struct watcher *watcher = context;
	struct ember_capture_options *options = &watcher->scope.options;
	options->no_samples = true;
	options->no_failed_execs |= !(watcher->filter.kinds >> EVENT_FAILED_EXEC & 1);
	TRY(user_create(options->user, &watcher->user));
	TRY(capture_create(options, &(struct capture_sink){ .context = watcher, .event = on_event },
			   &watcher->capture));

	watcher->origin_ns = monotonic_ns();
	TRY(live_log_open(&watcher->log, &watcher->scope));
	if (!watcher->as_json)
		watch_print_heading(watcher->log.out);
	fflush(watcher->log.out);
	*ret_fd = capture_fd(watcher->capture);
	if (!watcher->scope.command)
		say("watching; Ctrl-C stops");
	return NULL;
}

static struct ember_error *run(void *context, char *const argv[], pid_t *ret)
{
	struct watcher *watcher = context;
	return capture_run(watcher->capture,
			   &(struct launch){ .argv = argv, .user = watcher->user }, ret);
}

static struct ember_error *flush(struct watcher *watcher, bool *is_closed)
{
	for (ptrdiff_t i = hmlen(watcher->held); i-- > 0;)
		if (monotonic_ns() - watcher->held[i].time_ns > LONGEST_HOLD)
			settle_held(watcher, watcher->held[i], true);

	uint64_t lost = counters_sum(capture_counters(watcher->capture), "events.lost");
	if (lost > watcher->lost)
		watch_print_loss(lost - watcher->lost, monotonic_ns() - watcher->origin_ns,
				 watcher->as_json, watcher->log.out);
	watcher->lost = lost;

	return live_log_flush(&watcher->log, is_closed);
}

static struct ember_error *poll_capture(void *context, bool *is_done)
{
	struct watcher *watcher = context;
	TRY(capture_poll(watcher->capture, 0));
	TRY(flush(watcher, is_done));
	*is_done |= !watcher->scope.command && capture_targets_exited(watcher->capture);
	return NULL;
}

static struct ember_error *finish(void *context, struct session *session)
{
	(void)session;
	struct watcher *watcher = context;
	bool is_closed;
	capture_stop(watcher->capture);
	TRY(flush(watcher, &is_closed));
	TRY(live_log_rescue(&watcher->log, watcher->user));
	struct verdict verdict = verdict_of_capture(capture_counters(watcher->capture));
	OWNED(free) char *summary = verdict_summary(&verdict);
	if (!is_closed && verdict.level != EMBER_VERDICT_WHOLE)
		say("%s", summary);
	return NULL;
}

static void release(void *context)
{
	struct watcher *watcher = context;
	capture_destroy(watcher->capture);
	while (hmlen(watcher->arguments))
		forget_arguments(watcher, watcher->arguments[0].key);
	hmfree(watcher->arguments);
	while (hmlen(watcher->held))
		settle_held(watcher, watcher->held[0], true);
	hmfree(watcher->held);
	live_log_close(&watcher->log);
	user_destroy(watcher->user);
	scope_deinit(&watcher->scope);
}

static const char *parse_kinds(const char *text, void *target)
{
	static const char expected[] =
		"some of fork, exec, failed_exec, exit, thread_start, rename, thread_exit, or all";
	unsigned *kinds = target;
	for (size_t length; *(text += strspn(text, ", ")); text += length) {
		length = strcspn(text, ", ");
		unsigned found = length == 3 && strncasecmp(text, "all", 3) == 0 ? ALL_KINDS : 0;
		for (size_t kind = 0; kind < COUNT_OF(kind_names); kind++)
			if (strlen(kind_names[kind]) == length &&
			    strncasecmp(text, kind_names[kind], length) == 0)
				found = 1U << kind;
		if (!found)
			return expected;
		*kinds |= found;
	}
	return *kinds ? NULL : expected;
}

int command_watch(const struct command *command, int argc, char **argv)
{
	struct watcher watcher = { 0 };
	struct filter *filter = &watcher.filter;
	const struct option_spec specs[] = {
		{ 0, "json", NULL, NULL, &watcher.as_json, "print JSON Lines" },
		{ 'o', "output", "LOG", parse_string, &watcher.log.path,
		  "write there, and not to standard output" },
		{ 0, "events", "KIND[,KIND]...", parse_kinds, &filter->kinds,
		  "exec, failed_exec and exit; in JSON, all" },
		{ 0, "name", "PATTERN", parse_string, &filter->name,
		  "only programs whose name matches, such as 'cc*'" },
		{ 0, "failed", NULL, NULL, &filter->only_failures,
		  "only failed execs, and exits with an error or a signal" },
		{ 0, "min-duration", "DURATION", parse_duration, &filter->least_duration_ns,
		  "only exits of processes that lived this long" },
		SCOPE_OPTIONS(watcher.scope),
		LIFECYCLE_OPTIONS(watcher.scope),
		{ 0 },
	};
	scope_finish(&watcher.scope, command, options_parse(command, specs, argc, argv));
	watcher.shows_every_try = (watcher.as_json || filter->kinds) && !filter->only_failures;
	filter->kinds = filter->kinds ?: watcher.as_json ? ALL_KINDS : KINDS_IN_TEXT;
	return session_run(
		command, &watcher.scope,
		&(struct consumer){ &watcher, start, run, poll_capture, finish, release });
}
