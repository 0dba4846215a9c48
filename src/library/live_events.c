#include "library/live_events.h"

#include "base/memory.h"
#include "capture/tasks/exec.h"

struct ember_task live_task(const struct thread *thread)
{
	const struct process *process = thread->process;
	return (struct ember_task){ .process_id = process->id,
				    .parent_id = process->parent_id,
				    .pid = (pid_t)process->pid,
				    .tid = (pid_t)thread->tid,
				    .program = process->name,
				    .thread_id = thread->id,
				    .thread_name = thread->name,
				    .parent_pid = (pid_t)process->parent_pid };
}

// Gives 0 for an event that is not delivered.
static enum ember_event_kind public_kind(const struct event *event, bool more_events)
{
	switch (event->kind) {
	case EVENT_PROCESS_START:
		return EMBER_EVENT_START;
	case EVENT_THREAD_START:
		return EMBER_EVENT_THREAD_START;
	case EVENT_EXEC:
		return EMBER_EVENT_EXEC;
	case EVENT_FAILED_EXEC:
		return EMBER_EVENT_FAILED_EXEC;
	case EVENT_THREAD_EXIT:
		return EMBER_EVENT_THREAD_EXIT;
	case EVENT_PROCESS_EXIT:
		return EMBER_EVENT_EXIT;
	case EVENT_RENAME:
		return more_events ? EMBER_EVENT_RENAME : 0;
	case EVENT_USAGE:
		return more_events && event->thread->process->thread_count == 1 ? EMBER_EVENT_GONE
										: 0;
	default:
		return 0;
	}
}

// Returns an array that ends with NULL.
static struct string_array split(struct string_list list)
{
	struct string_array strings = ARRAY_IF(list.bytes, string_list_split(list));
	array_push(&strings, NULL);
	return strings;
}

static void describe_exit(const struct process *process, struct ember_event *event)
{
	event->wait_status = process->wait_status;
	event->duration_ns = process->end_ns - process->start_ns;
	event->cpu_ns = process->usage.cpu_ns;
	event->max_rss_bytes = process->max_rss_bytes;
	event->system_ns = usage_system_ns(&process->usage);
	event->runnable_ns = process->usage.runnable_ns;
	event->oom_killed = process->oom_killed;
	event->max_rss_inherited = process_peak_is_inherited(process);
}

void live_event_deliver(const struct event *event, const struct ember_callbacks *callbacks)
{
	static const enum ember_origin origins[] = { [ORIGIN_FORK] = EMBER_ORIGIN_FORK,
						     [ORIGIN_VFORK] = EMBER_ORIGIN_VFORK,
						     [ORIGIN_EARLIER] = EMBER_ORIGIN_EARLIER,
						     [ORIGIN_UNSEEN] = EMBER_ORIGIN_UNSEEN };
	enum ember_event_kind kind = public_kind(event, callbacks->more_events);
	if (!kind)
		return;
	const struct process *process = event->thread->process;
	const struct exec *exec = event->exec ?: &(struct exec){ 0 };
	OWNED_ARRAY struct string_array argv = split(exec->arguments);
	OWNED_ARRAY struct string_array environment =
		ARRAY_IF(exec->environment.bytes, split(exec->environment));
	struct ember_task task = live_task(event->thread);
	struct ember_event public = { .kind = kind,
				      .time_ns = event->time_ns,
				      .task = &task,
				      .path = exec->path,
				      .directory = exec->directory,
				      .argv = (const char *const *)argv.items,
				      .error = exec->error,
				      .origin = origins[process->origin],
				      .environment = (const char *const *)environment.items,
				      .uid = exec->uid,
				      .has_argv = exec->arguments.bytes,
				      .argv_is_cut = exec->arguments.is_cut,
				      .environment_is_cut = exec->environment.is_cut,
				      .is_earlier = exec->is_earlier };
	if (kind == EMBER_EVENT_EXIT)
		describe_exit(process, &public);
	callbacks->event(callbacks->context, &public);
}
