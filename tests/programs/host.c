// host descriptors|printer|waits: a program that embeds a capture, and prints what that has done to
// it.
#include <bpf/libbpf.h>
#include <emberline.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define COMMANDS 200

static unsigned messages;

static int on_message(enum libbpf_print_level level, const char *format, va_list arguments)
{
	(void)level, (void)format, (void)arguments;
	messages++;
	return 0;
}

static void check(struct ember_error *error)
{
	if (error) {
		fprintf(stderr, "%s\n", ember_error_message(error));
		exit(1);
	}
}

static void run_captured(struct ember_capture *capture)
{
	pid_t child;
	check(ember_capture_run(capture, (char *[]){ "true", NULL }, &child));
	waitpid(child, NULL, 0);
	check(ember_capture_poll(capture, 0));
}

static size_t count_descriptors(void)
{
	glob_t found;
	glob("/proc/self/fd/*", 0, NULL, &found);
	size_t count = found.gl_pathc;
	globfree(&found);
	return count;
}

static void run_many(struct ember_capture *capture)
{
	run_captured(capture);
	size_t before = count_descriptors();
	for (int i = 0; i < COMMANDS; i++)
		run_captured(capture);
	printf("%zu %zu\n", before, count_descriptors());
}

static void on_wait(void *context, const struct ember_sample *wait)
{
	unsigned *counts = context;
	for (size_t i = 0; i < wait->stack->depth; i++)
		if (strcmp(wait->stack->frames[i]->function, "nap") == 0)
			counts[strcmp(wait->task->program, "program") != 0]++;
}

// Short waits are passed on only once they add up, here after the exec.
__attribute__((noinline)) static int nap(void)
{
	prctl(PR_SET_TIMERSLACK, 1);
	return usleep(100) + 1;
}

// Prints how many naps were put down to this program, and how many to the one that it became.
static void count_naps(char *self)
{
	unsigned counts[2] = { 0 };
	struct ember_callbacks callbacks = { sizeof(callbacks), counts, .wait = on_wait };
	struct ember_capture *capture;
	check(ember_capture_create(NULL, &callbacks, &capture));
	for (int i = 0; i < 20; i++) {
		pid_t child;
		check(ember_capture_run(capture, (char *[]){ self, "nap", NULL }, &child));
		waitpid(child, NULL, 0);
	}
	ember_capture_stop(capture);
	ember_capture_destroy(capture);
	printf("%u %u\n", counts[0], counts[1]);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		return 2;
	if (strcmp(argv[1], "nap") == 0)
		return nap() && execlp("true", "true", NULL);
	if (strcmp(argv[1], "waits") == 0) {
		count_naps(argv[0]);
		return 0;
	}
	libbpf_set_print(on_message);
	struct ember_callbacks callbacks = { .size = sizeof(callbacks) };
	struct ember_capture *capture;
	check(ember_capture_create(NULL, &callbacks, &capture));

	if (strcmp(argv[1], "descriptors") == 0)
		run_many(capture);
	else
		printf("%u %d\n", messages, libbpf_set_print(NULL) == on_message);
	ember_capture_destroy(capture);
	return 0;
}
