// rerun FILE COMMAND...: through the public interface, runs a command while a capture is open, then
// from a recorder made after it, which first fails to run ./broken.
#include <emberline.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

static void check(struct ember_error *error)
{
	if (error) {
		fputs(ember_error_message(error), stderr);
		exit(1);
	}
}

int main(int argc, char **argv)
{
	struct ember_capture *capture;
	struct ember_recorder *recorder;
	pid_t child;
	if (argc < 3)
		return 2;
	check(ember_capture_create(NULL, NULL, &capture));
	check(ember_capture_run(capture, argv + 2, &child));
	waitpid(child, NULL, 0);

	check(ember_recorder_create(argv[1], NULL, &recorder));
	struct ember_error *error =
		ember_recorder_run(recorder, (char *[]){ "./broken", NULL }, &child);
	if (!error)
		return 3;
	ember_error_destroy(error);
	check(ember_recorder_run(recorder, argv + 2, &child));
	while (!ember_recorder_targets_exited(recorder))
		check(ember_recorder_poll(recorder, -1));
	waitpid(child, NULL, 0);
	check(ember_recorder_finish(recorder, NULL, NULL));

	char *summary;
	enum ember_verdict verdict = ember_recorder_verdict(recorder, &summary);
	printf("%s\n%d %d %s\n", ember_recorder_path(recorder),
	       ember_capture_verdict(capture, NULL), verdict, summary);
	free(summary);
	ember_recorder_destroy(recorder);
	ember_capture_destroy(capture);
	return 0;
}
