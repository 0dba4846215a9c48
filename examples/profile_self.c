// A program that profiles itself, and prints its folded stacks. Run it as root.
//
//   cc profile_self.c $(pkg-config --cflags --libs emberline) -pthread
#include <emberline.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static atomic_bool is_done;

static void *work(void *unused)
{
	while (clock() < CLOCKS_PER_SEC)
		for (volatile int i = 0; i < 1000000; i++)
			;
	is_done = true;
	return unused;
}

static struct ember_error *profile(struct ember_recorder **recorder)
{
	pid_t self = getpid();
	struct ember_capture_options options = { .size = sizeof(options),
						 .pids = &self,
						 .pid_count = 1 };
	struct ember_error *error = ember_recorder_create("self.ember", &options, recorder);
	pthread_t worker;
	if (error || pthread_create(&worker, NULL, work, NULL) != 0)
		return error;

	// The recorder has no thread of its own, and does its work here.
	while (!error && !is_done)
		error = ember_recorder_poll(*recorder, 100);
	pthread_join(worker, NULL);
	if (!error)
		error = ember_recorder_finish(*recorder, NULL, NULL);
	return error ? error : ember_export("self.ember", "folded", STDOUT_FILENO);
}

int main(void)
{
	struct ember_recorder *recorder = NULL;
	struct ember_error *error = profile(&recorder);
	int status = error != NULL;
	if (error)
		fprintf(stderr, "%s\n", ember_error_message(error));
	ember_error_destroy(error);
	ember_recorder_destroy(recorder);
	return status;
}
