// released record|capture COMMAND...: uses every function of libemberline 0.1, and prints what it
// is given. It is built with that release's header, so it must use nothing newer.
#include <emberline.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// A library that read past the end of these structures would find every later option set.
static struct {
	struct ember_capture_options options;
	uint8_t after_options[256];
	struct ember_callbacks callbacks;
	uint8_t after_callbacks[256];
} given;

static void check(struct ember_error *error)
{
	if (!error)
		return;
	printf("error %d %s\n", ember_error_code(error), ember_error_message(error));
	ember_error_destroy(error);
	exit(1);
}

static void await(int fd)
{
	if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 60000) != 1)
		abort();
}

static bool on_progress(void *context, const char *path, size_t done, size_t total)
{
	fprintf(context, "progress %zu %zu %s\n", done, total, path);
	return true;
}

static void record(char **command)
{
	struct ember_recorder *recorder;
	pid_t child;
	check(ember_recorder_create("released.ember", &given.options, &recorder));
	for (size_t i = 0; ember_recorder_notice(recorder, i); i++)
		printf("notice %s\n", ember_recorder_notice(recorder, i));
	check(ember_recorder_run(recorder, command, &child));
	while (!ember_recorder_targets_exited(recorder)) {
		await(ember_recorder_fd(recorder));
		check(ember_recorder_poll(recorder, 0));
	}
	waitpid(child, NULL, 0);
	check(ember_recorder_finish(recorder, on_progress, stdout));
	for (size_t i = 0; ember_counter_name(i); i++)
		printf("counter %s %" PRIu64 "\n", ember_counter_name(i),
		       ember_recorder_counter(recorder, ember_counter_name(i)));
	ember_recorder_destroy(recorder);

	int fd = creat("released.folded", 0600);
	check(ember_export("released.ember", "folded", fd));
	close(fd);
}

// Prints the root first, and ends the line.
static void print_stack(const struct ember_stack *stack)
{
	printf(" %s ", stack->outcome);
	for (size_t i = stack->depth; i-- > 0;)
		printf("%s@%s/%d;", stack->frames[i]->function, stack->frames[i]->object,
		       stack->frames[i]->kind);
	putchar('\n');
}

static void on_sample(void *context, const struct ember_sample *sample)
{
	fprintf(context, "sample %s %" PRIu64, sample->task->program, sample->weight);
	print_stack(sample->stack);
}

static void on_wait(void *context, const struct ember_sample *wait)
{
	fprintf(context, "wait %s %" PRIu64, wait->task->program, wait->weight);
	print_stack(wait->stack);
}

static void on_event(void *context, const struct ember_event *event)
{
	const struct ember_task *task = event->task;
	fprintf(context,
		"event %d %" PRIu64 " %" PRIu64 " %d %s %s %s %d %d %" PRId64 " %" PRIu64
		" %" PRIu64,
		event->kind, task->process_id, task->parent_id, task->pid == task->tid,
		task->program, event->path ? event->path : "-",
		event->directory ? event->directory : "-", event->error, event->wait_status,
		event->duration_ns, event->cpu_ns, event->max_rss_bytes);
	for (const char *const *argument = event->argv; *argument; argument++)
		fprintf(context, " %s", *argument);
	putchar('\n');
}

static void on_call(void *context, const struct ember_call *call)
{
	fprintf(context, "call %s %s %" PRId64, call->probe, call->values, call->duration_ns);
	print_stack(call->stack);
}

static void capture(char **command)
{
	given.callbacks = (struct ember_callbacks){ .size = sizeof(given.callbacks),
						    .context = stdout,
						    .sample = on_sample,
						    .event = on_event,
						    .call = on_call,
						    .wait = on_wait };
	struct ember_capture *capture;
	pid_t child;
	check(ember_capture_create(&given.options, &given.callbacks, &capture));
	check(ember_capture_run(capture, command, &child));
	while (!ember_capture_targets_exited(capture)) {
		await(ember_capture_fd(capture));
		check(ember_capture_poll(capture, 0));
	}
	waitpid(child, NULL, 0);
	ember_capture_stop(capture);
	for (size_t i = 0; ember_counter_name(i); i++)
		printf("counter %s %" PRIu64 "\n", ember_counter_name(i),
		       ember_capture_counter(capture, ember_counter_name(i)));
	ember_capture_destroy(capture);
}

int main(int argc, char **argv)
{
	static const char *const probes[] = { "syscall:exit_group:arg0,stack" };
	static const char *const conditions[] = { "arg0 > 0" };
	if (argc < 3)
		return 2;
	memset(&given, 0xff, sizeof(given));
	memset(&given.options, 0, sizeof(given.options));
	given.options.size = sizeof(given.options);
	given.options.frequency = 500;
	given.options.probes = probes;
	given.options.probe_count = 1;
	given.options.conditions = conditions;
	given.options.condition_count = 1;
	printf("version %s\n", ember_version());
	(strcmp(argv[1], "record") == 0 ? record : capture)(argv + 2);
	return 0;
}
