#include <inttypes.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/ending.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/shell.h"
#include "display.h"
#include "watch.h"

static int exit_code(const struct ember_event *event)
{
	return WIFEXITED(event->wait_status) ? WEXITSTATUS(event->wait_status) : 0;
}

static int exit_signal(const struct ember_event *event)
{
	return WIFSIGNALED(event->wait_status) ? WTERMSIG(event->wait_status) : 0;
}

static char *mark_cut(char *text, bool is_cut)
{
	if (is_cut)
		string_append(&text, " [cut]");
	return text;
}

static char *command_line(const struct watched *watched)
{
	const char *const *words = (const char *const *)watched->arguments.words;
	if (count_words(words) || watched->arguments.is_cut)
		return mark_cut(
			shell_command((char *const *)words, count_words(words), SHELL_ONE_LINE),
			watched->arguments.is_cut);
	return shell_word(watched->event->path ?: watched->event->task->program, SHELL_ONE_LINE);
}

static char *describe(const struct watched *watched)
{
	const struct ember_event *event = watched->event;
	OWNED(free) char *first = NULL;
	OWNED(free) char *second = NULL;

	switch (event->kind) {
	case EMBER_EVENT_EXEC:
		if (!count_words(event->environment))
			return command_line(watched);
		first = mark_cut(shell_words((char *const *)event->environment,
					     count_words(event->environment), SHELL_ONE_LINE),
				 event->environment_is_cut);
		second = command_line(watched);
		return string_format("env -i %s %s", first, second);
	case EMBER_EVENT_FAILED_EXEC:
		first = shell_word(event->path, SHELL_ONE_LINE);
		return string_format("%s: %s", first, strerror(event->error));
	case EMBER_EVENT_EXIT:
		first = describe_ending(exit_code(event), exit_signal(event),
					WCOREDUMP(event->wait_status), event->oom_killed);
		second = command_line(watched);
		return string_format("%s  # %s after %s, %s CPU, %s%s", second, first,
				     display_duration(event->duration_ns).text,
				     display_duration((int64_t)event->cpu_ns).text,
				     event->max_rss_inherited ? "under " : "",
				     display_bytes((int64_t)event->max_rss_bytes).text);
	case EMBER_EVENT_START:
		return shell_word(event->task->program, SHELL_ONE_LINE);
	default:
		first = shell_word(event->task->thread_name, SHELL_ONE_LINE);
		return string_format("%s  # thread %d", first, event->task->tid);
	}
}

void watch_print_heading(FILE *out)
{
	fprintf(out, "%10s  %-12s %7s %7s  %s\n", "TIME", "EVENT", "PID", "PARENT", "COMMAND");
}

void watch_print_text(const struct watched *watched, FILE *out)
{
	const struct ember_task *task = watched->event->task;
	OWNED(free) char *text = describe(watched);
	fprintf(out, "%10.4f  %-12s %7d %7d  %s\n", (double)watched->time_ns / SECOND,
		watched->kind, task->pid, task->parent_pid, text);
}

static void set_number(json_t *object, const char *key, int64_t value)
{
	json_object_set_new(object, key, json_integer(value));
}

static json_t *words_json(const char *const *words)
{
	return words ? json_texts((char *const *)words, count_words(words)) : json_null();
}

static void add_exec(json_t *object, const struct ember_event *exec)
{
	json_object_set_new(object, "path", json_text(exec->path));
	set_number(object, "uid", exec->uid);
	if (exec->error) {
		set_number(object, "errno", exec->error);
		json_object_set_new(object, "error", json_text(strerror(exec->error)));
		return;
	}
	json_object_set_new(object, "argv", words_json(exec->has_argv ? exec->argv : NULL));
	json_object_set_new(object, "cwd", json_text(exec->directory));
	if (exec->environment)
		json_object_set_new(object, "env", words_json(exec->environment));
	json_object_set_new(object, "is_cut",
			    json_boolean(exec->argv_is_cut || exec->environment_is_cut));
}

static void add_exit(json_t *object, const struct watched *watched)
{
	const struct ember_event *event = watched->event;
	int signal = exit_signal(event);
	json_object_set_new(object, "argv",
			    words_json((const char *const *)watched->arguments.words));
	json_object_set_new(object, "exit_code",
			    signal ? json_null() : json_integer(exit_code(event)));
	json_object_set_new(object, "signal", signal ? json_integer(signal) : json_null());
	json_object_set_new(object, "core_dumped", json_boolean(WCOREDUMP(event->wait_status)));
	json_object_set_new(object, "oom_killed", json_boolean(event->oom_killed));
	json_object_set_new(object, "began_earlier",
			    json_boolean(event->origin == EMBER_ORIGIN_EARLIER));
	set_number(object, "duration_ns", event->duration_ns);
	set_number(object, "user_ns", (int64_t)(event->cpu_ns - event->system_ns));
	set_number(object, "system_ns", (int64_t)event->system_ns);
	set_number(object, "runnable_ns", (int64_t)event->runnable_ns);
	set_number(object, "max_rss_bytes", (int64_t)event->max_rss_bytes);
}

static void print_object(json_t *object, FILE *out)
{
	json_dumpf(object, out, JSON_COMPACT | JSON_ENSURE_ASCII);
	fputc('\n', out);
	json_decref(object);
}

void watch_print_json(const struct watched *watched, FILE *out)
{
	const struct ember_event *event = watched->event;
	const struct ember_task *task = event->task;
	json_t *object = json_pack("{ss sI}", "event", watched->kind, "time_ns",
				   (json_int_t)watched->time_ns);
	set_number(object, "process_id", (int64_t)task->process_id);
	set_number(object, "pid", task->pid);
	set_number(object, "tid", task->tid);
	set_number(object, "ppid", task->parent_pid);
	json_object_set_new(object, "program", json_text(task->program));
	json_object_set_new(object, "comm", json_text(task->thread_name));

	if (event->path)
		add_exec(object, event);
	else if (event->kind == EMBER_EVENT_EXIT)
		add_exit(object, watched);
	else if (event->kind == EMBER_EVENT_START)
		json_object_set_new(object, "vfork",
				    json_boolean(event->origin == EMBER_ORIGIN_VFORK));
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
