#include "dump/dump.h"

#include <errno.h>

#include "analysis/threads/call_site.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "session.h"

#define POLL_MS 5
// How long a thread that could run is given to do so. On a busy machine it may not get a CPU.
#define PATIENCE SECOND

static const char *keep(struct dump *dump, const char *text)
{
	return text ? text_pool_add(&dump->texts, text) : NULL;
}

static struct dumped_thread *thread_of(struct dump *dump, const struct ember_task *task)
{
	struct dumped_thread *thread = map_obtain(&dump->threads, task->tid);
	thread->pid = task->pid;
	thread->program = keep(dump, task->program);
	thread->name = keep(dump, task->thread_name);
	return thread;
}

// The last word on a thread counts. For one that stays blocked, that comes as the capture stops.
static void on_stack(void *context, const struct ember_sample *sample)
{
	struct dump *dump = context;
	struct dumped_thread *thread = thread_of(dump, sample->task);
	if (sample->time_ns < thread->seen_ns && !sample->is_open)
		return;
	thread->seen_ns = sample->time_ns;
	thread->reason = sample->reason;
	thread->is_still_blocked = sample->is_open;
	thread->outcome = keep(dump, sample->stack->outcome);
	array_clear(&thread->frames);
	for (size_t i = 0; i < sample->stack->depth; i++) {
		struct ember_frame frame = *sample->stack->frames[i];
		frame.function = keep(dump, frame.function);
		frame.object = keep(dump, frame.object);
		frame.path = keep(dump, frame.path);
		frame.source_file = keep(dump, frame.source_file);
		frame.build_id = NULL;
		array_push(&thread->frames, frame);
	}
}

static void on_event(void *context, const struct ember_event *event)
{
	thread_of(context, event->task);
}

// The letter that ps shows, or 0 if the thread has gone. A name can hold any character.
static char read_state(const struct dumped_thread *thread)
{
	OWNED(free) char *line = procfs_read("/proc/%d/task/%d/stat", thread->pid, thread->key);
	const char *name_end = line ? strrchr(line, ')') : NULL;
	return *(name_end && name_end[1] ? name_end + 2 : "");
}

static bool awaits_sample(const struct dump *dump)
{
	map_each(thread, dump->threads)
		if (!thread->seen_ns && read_state(thread) == 'R')
			return true;
	return false;
}

static void settle_states(struct dump *dump)
{
	for (size_t i = dump->threads.count; i-- > 0;) {
		struct dumped_thread *thread = &dump->threads.items[i];
		char state = read_state(thread);
		if (!state) {
			array_free(&thread->frames);
			map_remove(&dump->threads, thread->key);
			continue;
		}
		bool is_stopped = state == 'T' || state == 't';
		thread->state = state == 'Z'	 ? "zombie"
				: is_stopped	 ? "stopped"
				: thread->reason ? "blocked"
						 : "running";
		if (is_stopped)
			thread->reason = NULL;
	}
}

// A contended lock, a sleep in Java and a worker with nothing to do are all a futex to the kernel.
static enum wait_kind find_kind(struct site_finder *finder, const struct dumped_thread *thread)
{
	static const enum label_kind kinds[] = { [EMBER_FRAME_NATIVE] = LABEL_USER,
						 [EMBER_FRAME_KERNEL] = LABEL_KERNEL,
						 [EMBER_FRAME_JIT] = LABEL_JIT };
	enum wait_kind kind = WAITED_UNKNOWN;
	for (enum wait_kind each = 0; each < WAIT_KIND_COUNT; each++)
		if (thread->reason && strcmp(thread->reason, wait_kind_traits(each)->name) == 0)
			kind = each;
	if (!kind || kind == WAITED_GIL || thread->owner.lock)
		return kind;

	array_clear(&finder->calls);
	array_each(frame, thread->frames) {
		struct label label = { frame->function, frame->object ?: "", kinds[frame->kind] };
		array_push(&finder->calls, (struct site_call){ label, frame->source_file ?: "" });
	}
	return site_of_calls(finder).kind ?: kind == WAITED_LOCK ? WAITED_FUTEX : kind;
}

static struct ember_error *gather(struct dump *dump, const struct ember_capture_options *options)
{
	struct ember_callbacks callbacks = { .size = sizeof(callbacks),
					     .context = dump,
					     .sample = on_stack,
					     .wait = on_stack,
					     .event = on_event };
	struct ember_capture *capture;
	TRY(ember_capture_create(options, &callbacks, &capture));
	struct ember_error *error = NULL;
	int64_t deadline = monotonic_ns() + PATIENCE;
	do
		error = ember_capture_poll(capture, POLL_MS);
	while (!error && awaits_sample(dump) && monotonic_ns() < deadline);
	ember_capture_stop(capture);

	const char *notice;
	for (size_t i = 0; (notice = ember_capture_notice(capture, i)); i++)
		say("%s", notice);
	OWNED(free) char *summary = NULL;
	if (ember_capture_verdict(capture, &summary) != EMBER_VERDICT_WHOLE)
		say("%s", summary);
	ember_capture_destroy(capture);
	settle_states(dump);
	return error ?: dump->threads.count ? NULL : error_new(ESRCH, "the process has exited");
}

static void dump_deinit(struct dump *dump)
{
	map_each(thread, dump->threads)
		array_free(&thread->frames);
	map_free(&dump->threads);
	text_pool_destroy(dump->texts);
}

int command_dump(const struct command *command, int argc, char **argv)
{
	CLEANUP(scope_deinit) struct scope scope = { .options.no_failed_execs = true };
	bool as_json = false;
	const struct option_spec specs[] = {
		{ 'p', "pid", "PID[,PID]...", parse_pids, &scope.pids,
		  "these processes, with their threads and descendants" },
		{ 0, "no-children", NULL, NULL, &scope.options.no_children,
		  "not their descendants" },
		{ 0, "json", NULL, NULL, &as_json, "print JSON" },
		{ 0, "btf", "FILE", parse_string, &scope.options.btf,
		  "the kernel's type information, if it has none of its own" },
		{ 0 },
	};
	char **operands = options_parse(command, specs, argc, argv);
	if (!scope.pids.count || operands[0])
		command_misused(command, "say which process to dump, with -p PID");
	scope_fill_options(&scope);

	CLEANUP(dump_deinit) struct dump dump = { 0 };
	struct ember_error *error = gather(&dump, &scope.options);
	if (error)
		return command_status(command, error);
	dump_find_lock_owners(&dump);
	CLEANUP(site_finder_deinit) struct site_finder finder = { 0 };
	map_each(thread, dump.threads)
		thread->kind = find_kind(&finder, thread);
	(as_json ? dump_print_json : dump_print_text)(&dump);
	return EXIT_SUCCESS;
}
