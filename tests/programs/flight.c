// Has the library keep the latest stretch of a command, and fires the trigger itself.
#include <emberline.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)

static void check(struct ember_error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", ember_error_message(error));
		exit(1);
	}
}

static double seconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	struct ember_recorder *recorder;
	pid_t pid;
	if (argc < 3)
		return 2;
	// The options need not outlast the call.
	char *trigger = strdup("failure:nothing");
	check(ember_recorder_create(
		argv[1],
		&(struct ember_capture_options){ .size = sizeof(struct ember_capture_options),
						 .keep_last_ns = 300 * MILLISECOND,
						 .after_ns = 200 * MILLISECOND,
						 .stop_on = (const char *[]){ trigger },
						 .stop_on_count = 1 },
		&recorder));
	free(trigger);
	check(ember_recorder_run(recorder, argv + 2, &pid));
	for (double start = seconds(); !ember_recorder_is_due(recorder);) {
		check(ember_recorder_poll(recorder, 50));
		if (seconds() - start > 1.5)
			ember_recorder_trigger(recorder, "a timeout");
	}
	check(ember_recorder_finish(recorder, NULL, NULL));
	printf("%s: %" PRIu64 "\n", ember_recorder_triggered_by(recorder),
	       ember_recorder_counter(recorder, "samples.total"));
	ember_recorder_destroy(recorder);
	kill(pid, SIGKILL);
	return waitpid(pid, NULL, 0) != pid;
}
