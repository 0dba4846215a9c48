// embed FILE COMMAND...: records a command through the public interface alone.
#include <emberline.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

int main(int argc, char **argv)
{
	struct ember_recorder *recorder = NULL;
	struct ember_capture_options options = { .size = sizeof(options), .frequency = 500 };
	pid_t child = 0;
	if (argc < 3)
		return 2;

	struct ember_error *error = ember_recorder_create(argv[1], &options, &recorder);
	if (!error)
		error = ember_recorder_run(recorder, argv + 2, &child);
	while (!error && !ember_recorder_targets_exited(recorder))
		error = ember_recorder_poll(recorder, -1);
	if (!error)
		error = ember_recorder_finish(recorder, NULL, NULL);

	if (error)
		printf("error %d: %s\n", ember_error_code(error), ember_error_message(error));
	else
		printf("%" PRIu64 "\n", ember_recorder_counter(recorder, "samples.total"));
	ember_error_destroy(error);
	ember_recorder_destroy(recorder);
	return child && waitpid(child, NULL, 0) == child ? 0 : 1;
}
