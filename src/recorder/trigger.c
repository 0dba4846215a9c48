#include "recorder/trigger.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/ending.h"
#include "base/text.h"

static char *trimmed(const char *text, size_t length)
{
	while (length && strchr(BLANKS, text[length - 1]))
		length--;
	size_t blanks = strspn(text, BLANKS);
	return string_format("%.*s", blanks < length ? (int)(length - blanks) : 0, text + blanks);
}

static struct ember_error *add(struct trigger *trigger, const char *text)
{
	const char *colon = strchrnul(text, ':');
	OWNED(free) char *word = trimmed(text, (size_t)(colon - text));
	bool is_oom = strcasecmp(word, "oom") == 0;
	if (is_oom || strcasecmp(word, "failure") == 0) {
		OWNED(free) char *glob = *colon ? trimmed(colon + 1, strlen(colon + 1)) : NULL;
		const char *slash = glob ? strrchr(glob, '/') : NULL;
		if (slash)
			return error_new(
				EINVAL,
				"cannot stop on '%s'; give the program's name without its folder, as in %s:%s",
				text, word, slash[1] ? slash + 1 : "git");
		array_push(
			&trigger->exits,
			(struct awaited_exit){ is_oom, string_copy(glob && *glob ? glob : "*") });
	} else if (*colon) {
		array_push(&trigger->specs, text);
	} else {
		return error_new(
			EINVAL,
			"cannot stop on '%s'; give failure, oom, or a probe such as syscall:fsync",
			text);
	}
	return NULL;
}

struct ember_error *trigger_init(struct trigger *trigger,
				 const struct ember_capture_options *options)
{
	*trigger = (struct trigger){ 0 };
	for (size_t i = 0; i < options->stop_on_count; i++)
		TRY(add(trigger, options->stop_on[i]));
	return NULL;
}

void trigger_deinit(struct trigger *trigger)
{
	array_each(awaited, trigger->exits)
		free(awaited->program);
	array_free(&trigger->exits);
	array_free(&trigger->specs);
	free(trigger->description);
}

// Takes `description`.
static void fire(struct trigger *trigger, const char *kind, int64_t time_ns,
		 struct trigger_rows rows, char *description)
{
	trigger->kind = kind;
	trigger->time_ns = time_ns;
	trigger->rows = rows;
	trigger->description = description;
}

static bool is_waiting(const struct trigger *trigger)
{
	return !trigger_has_fired(trigger) && !trigger->is_disarmed;
}

void trigger_see_call(struct trigger *trigger, const struct call *call, struct trigger_rows rows)
{
	const struct process *process = call->thread->process;
	if (call->probe->is_trigger && is_waiting(trigger))
		fire(trigger, "probe", call->reported_ns, rows,
		     string_format("%s in %s (PID %u)", call->probe->function->name, process->name,
				   process->pid));
}

static bool is_awaited(const struct trigger *trigger, const struct process *process)
{
	array_each(awaited, trigger->exits)
		if ((process->oom_killed || !awaited->is_oom) &&
		    fnmatch(awaited->program, process->name, 0) == 0)
			return true;
	return false;
}

void trigger_see_exit(struct trigger *trigger, const struct process *process, uint32_t thread_row)
{
	int status = process->wait_status;
	if (!status || status == WAIT_STATUS_UNKNOWN || process->is_kernel_thread ||
	    !is_waiting(trigger) || !is_awaited(trigger, process))
		return;
	OWNED(free)
	char *ending = describe_ending(WEXITSTATUS(status), WTERMSIG(status), WCOREDUMP(status),
				       process->oom_killed);
	fire(trigger, process->oom_killed ? "oom" : "failure", process->end_ns,
	     (struct trigger_rows){ .thread = thread_row },
	     string_format("the end of %s (PID %u) with %s", process->name, process->pid, ending));
}

void trigger_request(struct trigger *trigger, const char *reason)
{
	if (is_waiting(trigger))
		fire(trigger, "request", monotonic_ns(), (struct trigger_rows){ 0 },
		     string_copy(reason));
}

void trigger_write(const struct trigger *trigger, struct store *store, int64_t origin_ns,
		   int64_t end_ns)
{
	if (!trigger_has_fired(trigger))
		return;
	store_setting(store, "trigger", TEXT(trigger->kind));
	store_setting(store, "trigger_description", TEXT(trigger->description));
	store_setting(store, "trigger_ns",
		      INTEGER(clamp(trigger->time_ns, origin_ns, end_ns) - origin_ns));
	store_setting(store, "trigger_thread_id", store_id(trigger->rows.thread));
	store_setting(store, "trigger_call_id", store_id(trigger->rows.call));
}
