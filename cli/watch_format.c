#include <inttypes.h>
#include <sys/wait.h>

#include "analysis/labels.h"
#include "base/clock.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "capture/tasks/exec.h"
#include "display.h"
#include "watch.h"

static int exit_code(const struct process *process)
{
	return WIFEXITED(process->wait_status) ? WEXITSTATUS(process->wait_status) : 0;
}

static int exit_signal(const struct process *process)
{
	return WIFSIGNALED(process->wait_status) ? WTERMSIG(process->wait_status) : 0;
}

static char *shell_words(struct string_list list)
{
	OWNED_ARRAY char **words = string_list_split(list);
	char *text = text_shell_command(words, arrlenu(words));
	if (list.is_cut)
		string_append(&text, " [cut]");
	return text;
}

static char *command_line(const struct watched *watched)
{
	const struct event *event = watched->event;
	if (watched->arguments.size || watched->arguments.is_cut)
		return shell_words(watched->arguments);
	return text_shell_word(event->exec ? event->exec->path : event->thread->process->name);
}

static char *describe(const struct watched *watched)
{
	const struct event *event = watched->event;
	const struct process *process = event->thread->process;
	OWNED(free) char *first = NULL;
	OWNED(free) char *second = NULL;

	switch (event->kind) {
	case EVENT_EXEC:
		if (!event->exec->environment.size)
			return command_line(watched);
		first = shell_words(event->exec->environment);
		second = command_line(watched);
		return string_format("env -i %s %s", first, second);
	case EVENT_FAILED_EXEC:
		first = text_shell_word(event->exec->path);
		return string_format("%s: %s", first, strerror(event->exec->error));
	case EVENT_PROCESS_EXIT:
		first = describe_ending(exit_code(process), exit_signal(process),
					WCOREDUMP(process->wait_status), process->oom_killed);
		second = command_line(watched);
		return string_format("%s  # %s after %s, %s CPU, %s%s", second, first,
				     display_duration(process->end_ns - process->start_ns).text,
				     display_duration((int64_t)process->usage.cpu_ns).text,
				     process_peak_is_inherited(process) ? "under " : "",
				     display_bytes((int64_t)process->max_rss_bytes).text);
	case EVENT_PROCESS_START:
		return text_shell_word(process->name);
	default:
		first = text_shell_word(event->thread->name);
		return string_format("%s  # thread %u", first, event->thread->tid);
	}
}

void watch_print_heading(FILE *out)
{
	fprintf(out, "%10s  %-12s %7s %7s  %s\n", "TIME", "EVENT", "PID", "PARENT", "COMMAND");
}

void watch_print_text(const struct watched *watched, FILE *out)
{
	const struct process *process = watched->event->thread->process;
	OWNED(free) char *text = describe(watched);
	fprintf(out, "%10.4f  %-12s %7u %7u  %s\n", (double)watched->time_ns / SECOND,
		watched->kind, process->pid, process->parent_pid, text);
}

static void set_number(json_t *object, const char *key, int64_t value)
{
	json_object_set_new(object, key, json_integer(value));
}

static json_t *strings_json(struct string_list list)
{
	OWNED_ARRAY char **strings = string_list_split(list);
	return list.bytes ? json_texts(strings, arrlenu(strings)) : json_null();
}

static void add_exec(json_t *object, const struct exec *exec)
{
	json_object_set_new(object, "path", json_text(exec->path));
	set_number(object, "uid", exec->uid);
	if (exec->error) {
		set_number(object, "errno", exec->error);
		json_object_set_new(object, "error", json_text(strerror(exec->error)));
		return;
	}
	json_object_set_new(object, "argv", strings_json(exec->arguments));
	json_object_set_new(object, "cwd", json_text(exec->directory));
	if (exec->environment.bytes)
		json_object_set_new(object, "env", strings_json(exec->environment));
	json_object_set_new(object, "is_cut",
			    json_boolean(exec->arguments.is_cut || exec->environment.is_cut));
}

static void add_exit(json_t *object, const struct watched *watched)
{
	const struct process *process = watched->event->thread->process;
	const struct usage *usage = &process->usage;
	int signal = exit_signal(process);
	json_object_set_new(object, "argv", strings_json(watched->arguments));
	json_object_set_new(object, "exit_code",
			    signal ? json_null() : json_integer(exit_code(process)));
	json_object_set_new(object, "signal", signal ? json_integer(signal) : json_null());
	json_object_set_new(object, "core_dumped", json_boolean(WCOREDUMP(process->wait_status)));
	json_object_set_new(object, "oom_killed", json_boolean(process->oom_killed));
	json_object_set_new(object, "began_earlier",
			    json_boolean(process->origin == ORIGIN_EARLIER));
	set_number(object, "duration_ns", process->end_ns - process->start_ns);
	set_number(object, "user_ns", (int64_t)(usage->cpu_ns - usage_system_ns(usage)));
	set_number(object, "system_ns", (int64_t)usage_system_ns(usage));
	set_number(object, "runnable_ns", (int64_t)usage->runnable_ns);
	set_number(object, "max_rss_bytes", (int64_t)process->max_rss_bytes);
}

static void print_object(json_t *object, FILE *out)
{
	json_dumpf(object, out, JSON_COMPACT | JSON_ENSURE_ASCII);
	fputc('\n', out);
	json_decref(object);
}

void watch_print_json(const struct watched *watched, FILE *out)
{
	const struct event *event = watched->event;
	const struct process *process = event->thread->process;
	json_t *object = json_pack("{ss sI}", "event", watched->kind, "time_ns",
				   (json_int_t)watched->time_ns);
	set_number(object, "process_id", (int64_t)process->id);
	set_number(object, "pid", process->pid);
	set_number(object, "tid", event->thread->tid);
	set_number(object, "ppid", process->parent_pid);
	json_object_set_new(object, "program", json_text(process->name));
	json_object_set_new(object, "comm", json_text(event->thread->name));

	if (event->exec)
		add_exec(object, event->exec);
	else if (event->kind == EVENT_PROCESS_EXIT)
		add_exit(object, watched);
	else if (event->kind == EVENT_PROCESS_START)
		json_object_set_new(object, "vfork", json_boolean(process->origin == ORIGIN_VFORK));
	print_object(object, out);
}

void watch_print_loss(uint64_t count, int64_t time_ns, bool as_json, FILE *out)
{
	if (as_json)
		print_object(json_pack("{ss sI sI}", "event", "lost", "time_ns",
				       (json_int_t)time_ns, "count", (json_int_t)count),
			     out);
	else
		fprintf(out, "%10.4f  %-12s %7s %7s  # %" PRIu64 " events; raise --ring-size\n",
			(double)time_ns / SECOND, "lost", "", "", count);
}
