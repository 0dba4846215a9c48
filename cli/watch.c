#include "watch.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"
#include "live_log.h"
#include "session.h"

static const char *const kind_names[] = {
	[EMBER_EVENT_START] = "fork",
	[EMBER_EVENT_EXEC] = "exec",
	[EMBER_EVENT_FAILED_EXEC] = "failed_exec",
	[EMBER_EVENT_EXIT] = "exit",
	[EMBER_EVENT_THREAD_START] = "thread_start",
	[EMBER_EVENT_RENAME] = "rename",
	[EMBER_EVENT_THREAD_EXIT] = "thread_exit",
};

#define KINDS_IN_TEXT \
	(1U << EMBER_EVENT_EXEC | 1U << EMBER_EVENT_FAILED_EXEC | 1U << EMBER_EVENT_EXIT)
#define ALL_KINDS ((1U << COUNT_OF(kind_names)) - 1)

struct filter {
	unsigned kinds; // a bit for each
	const char *name;
	bool only_failures;
	int64_t least_duration_ns;
};

// A shell that searches PATH tries an exec in each folder in turn, and those failures are noise. So
// the line about a failed exec is held back, and dropped if the thread tries the same name again.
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

	MAP(struct held_line) held;
	struct ember_capture *capture;
	int64_t origin_ns;
	uint64_t lost;
	MAP(PAIR(uint64_t, struct arguments)) arguments; // of the processes that are not yet gone
};

static bool has_name(const struct filter *filter, const struct ember_event *event)
{
	const char *name = event->kind == EMBER_EVENT_FAILED_EXEC && event->path
				   ? basename(event->path)
				   : event->task->program;
	return !filter->name || fnmatch(filter->name, name, 0) == 0;
}

static bool passes(const struct filter *filter, const struct ember_event *event)
{
	bool is_exit = event->kind == EMBER_EVENT_EXIT;
	if (!(filter->kinds >> event->kind & 1) || !has_name(filter, event))
		return false;
	if (filter->only_failures && event->kind != EMBER_EVENT_FAILED_EXEC &&
	    !(is_exit && event->wait_status))
		return false;
	return !filter->least_duration_ns ||
	       (is_exit && event->duration_ns >= filter->least_duration_ns);
}

// The library also reports tasks that were already running, and those whose start it missed.
// `watch` shows neither.
static bool has_just_happened(const struct watcher *watcher, const struct ember_event *event)
{
	if (!watcher->log.out) // watching has not begun
		return false;
	if (event->kind == EMBER_EVENT_START)
		return event->origin == EMBER_ORIGIN_FORK || event->origin == EMBER_ORIGIN_VFORK;
	if (event->kind == EMBER_EVENT_THREAD_START)
		return event->time_ns >= watcher->origin_ns;
	return !event->is_earlier;
}

static void forget_arguments(struct watcher *watcher, uint64_t process_id)
{
	free(map_get(&watcher->arguments, process_id).words);
	map_remove(&watcher->arguments, process_id);
}

// The pointers and the bytes share one block, since every running process has a copy.
static char **copy_words(const char *const *words)
{
	size_t count = count_words(words), size = (count + 1) * sizeof(char *);
	for (size_t i = 0; i < count; i++)
		size += strlen(words[i]) + 1;
	char **copy = memory_zeroed(1, size), *bytes = (char *)(copy + count + 1);
	for (size_t i = 0; i < count; i++) {
		copy[i] = bytes;
		bytes = stpcpy(bytes, words[i]) + 1;
	}
	return copy;
}

static void settle_held(struct watcher *watcher, struct held_line held, bool is_printed)
{
	if (is_printed) {
		fputs(held.text, watcher->log.out);
		live_log_end_line(&watcher->log);
	}
	free(held.program);
	free(held.text);
	map_remove(&watcher->held, held.key);
}

static void print(struct watcher *watcher, const struct ember_event *event)
{
	struct watched watched = { event, kind_names[event->kind],
				   event->time_ns - watcher->origin_ns,
				   map_get(&watcher->arguments, event->task->process_id) };
	struct held_line held = { .key = event->task->thread_id, .time_ns = event->time_ns };
	size_t size;
	bool is_held = event->kind == EMBER_EVENT_FAILED_EXEC && !watcher->shows_every_try;
	FILE *memory = is_held ? memory_stream(&held.text, &size) : NULL;

	(watcher->as_json ? watch_print_json : watch_print_text)(&watched,
								 memory ?: watcher->log.out);
	live_log_end_line(&watcher->log);
	if (memory && fclose(memory) == 0) {
		held.program = string_copy(basename(event->path));
		map_put(&watcher->held, held);
	}
}

static void on_event(void *context, const struct ember_event *event)
{
	struct watcher *watcher = context;
	uint64_t process_id = event->task->process_id;
	struct held_line held = map_entry(&watcher->held, event->task->thread_id);
	if (held.text)
		settle_held(watcher, held,
			    !event->path || strcmp(basename(event->path), held.program) != 0);
	if (event->kind == EMBER_EVENT_EXEC && event->has_argv) {
		struct arguments copy = { copy_words(event->argv), event->argv_is_cut };
		forget_arguments(watcher, process_id);
		map_set(&watcher->arguments, process_id, copy);
	}

	if (has_just_happened(watcher, event) && passes(&watcher->filter, event))
		print(watcher, event);
	if (event->kind == EMBER_EVENT_GONE)
		forget_arguments(watcher, process_id);
}

static struct ember_error *start(void *context, int *ret_fd)
{
	struct watcher *watcher = context;
	struct ember_capture_options *options = &watcher->scope.options;
	options->no_failed_execs |= !(watcher->filter.kinds >> EMBER_EVENT_FAILED_EXEC & 1);
	struct ember_callbacks callbacks = { .size = sizeof(callbacks),
					     .context = watcher,
					     .event = on_event,
					     .more_events = true };
	TRY(ember_capture_create(options, &callbacks, &watcher->capture));

	watcher->origin_ns = monotonic_ns();
	TRY(live_log_open(&watcher->log, &watcher->scope));
	if (!watcher->as_json)
		watch_print_heading(watcher->log.out);
	fflush(watcher->log.out);
	*ret_fd = ember_capture_fd(watcher->capture);
	if (!watcher->scope.command)
		say("watching; Ctrl-C stops");
	return NULL;
}

static struct ember_error *run(void *context, char *const argv[], pid_t *ret)
{
	struct watcher *watcher = context;
	return ember_capture_run(watcher->capture, argv, ret);
}

static struct ember_error *flush(struct watcher *watcher, bool *is_closed)
{
	for (size_t i = watcher->held.count; i-- > 0;)
		if (monotonic_ns() - watcher->held.items[i].time_ns > LONGEST_HOLD)
			settle_held(watcher, watcher->held.items[i], true);

	uint64_t lost = ember_capture_counter(watcher->capture, "events.lost");
	if (lost > watcher->lost)
		watch_print_loss(lost - watcher->lost, monotonic_ns() - watcher->origin_ns,
				 watcher->as_json, watcher->log.out);
	watcher->lost = lost;

	return live_log_flush(&watcher->log, is_closed);
}

static struct ember_error *poll_capture(void *context, bool *is_done)
{
	struct watcher *watcher = context;
	TRY(ember_capture_poll(watcher->capture, 0));
	TRY(flush(watcher, is_done));
	*is_done |= !watcher->scope.command && ember_capture_targets_exited(watcher->capture);
	return NULL;
}

static struct ember_error *finish(void *context, struct session *session)
{
	(void)session;
	struct watcher *watcher = context;
	bool is_closed;
	ember_capture_stop(watcher->capture);
	TRY(flush(watcher, &is_closed));
	TRY(live_log_rescue(&watcher->log));
	OWNED(free) char *summary = NULL;
	enum ember_verdict verdict = ember_capture_verdict(watcher->capture, &summary);
	if (!is_closed && verdict != EMBER_VERDICT_WHOLE)
		say("%s", summary);
	return NULL;
}

static void release(void *context)
{
	struct watcher *watcher = context;
	ember_capture_destroy(watcher->capture);
	while (watcher->arguments.count)
		forget_arguments(watcher, watcher->arguments.items[0].key);
	map_free(&watcher->arguments);
	while (watcher->held.count)
		settle_held(watcher, watcher->held.items[0], true);
	map_free(&watcher->held);
	live_log_close(&watcher->log);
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
			if (kind_names[kind] && strlen(kind_names[kind]) == length &&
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
		  "some of fork, exec, failed_exec, exit, thread_start, rename and thread_exit (in text, execs and exits)" },
		{ 0, "name", "PATTERN", parse_string, &filter->name,
		  "only programs whose name matches, such as 'cc*'" },
		{ 0, "failed", NULL, NULL, &filter->only_failures,
		  "only failed execs, and exits with an error or a signal" },
		{ 0, "min-duration", "DURATION", parse_duration, &filter->least_duration_ns,
		  "only exits of processes that lived at least this long" },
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
