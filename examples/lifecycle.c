// Runs a command, and prints each program that it runs and how that ends, from a loop of its own.
// Run it as root.
//
//   cc lifecycle.c $(pkg-config --cflags --libs emberline)
#include <emberline.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>

static void on_event(void *context, const struct ember_event *event)
{
	FILE *out = context;
	if (event->kind == EMBER_EVENT_EXEC) {
		fprintf(out, "%d runs", event->task->pid);
		for (const char *const *argument = event->argv; *argument; argument++)
			fprintf(out, " %s", *argument);
		fputc('\n', out);
	} else if (event->kind == EMBER_EVENT_EXIT && WIFEXITED(event->wait_status)) {
		fprintf(out, "%d (%s) exits with %d after %.1f ms\n", event->task->pid,
			event->task->program, WEXITSTATUS(event->wait_status),
			(double)event->duration_ns / 1e6);
	}
}

int main(int argc, char **argv)
{
	(void)argc;
	struct ember_callbacks callbacks = { .size = sizeof(callbacks),
					     .context = stdout,
					     .event = on_event };
	struct ember_capture *capture = NULL;
	pid_t command;
	struct ember_error *error = ember_capture_create(NULL, &callbacks, &capture);
	if (!error)
		error = ember_capture_run(capture, argv + 1, &command);
	while (!error && !ember_capture_targets_exited(capture)) {
		poll(&(struct pollfd){ .fd = ember_capture_fd(capture), .events = POLLIN }, 1, -1);
		error = ember_capture_poll(capture, 0);
	}

	int status = error != NULL;
	if (error) {
		fprintf(stderr, "%s\n", ember_error_message(error));
	} else {
		ember_capture_stop(capture);
		waitpid(command, NULL, 0);
		printf("%" PRIu64 " events lost\n", ember_capture_counter(capture, "events.lost"));
	}
	ember_error_destroy(error);
	ember_capture_destroy(capture);
	return status;
}
