// kernel_stacks OBJECT COMMAND...: samples a command's main thread with kernel_stacks.bpf.c, and
// prints a line of JSON for each sample.
#include "kernel_stacks.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void print_addresses(const char *name, const __u64 *addresses, long size)
{
	printf("\"%s\": [", name);
	for (long i = 0; i < size / (long)sizeof(*addresses) && addresses[i]; i++)
		printf("%s%llu", i ? ", " : "", addresses[i]);
	printf("], ");
}

static void print_located(const struct taken *sample)
{
	printf("\"located\": [");
	for (long i = 0; i < sample->located_size / (long)sizeof(sample->located[0]) &&
			 sample->located[i].status == BPF_STACK_BUILD_ID_VALID;
	     i++) {
		printf("%s[\"", i ? ", " : "");
		for (int byte = 0; byte < BPF_BUILD_ID_SIZE; byte++)
			printf("%02x", sample->located[i].build_id[byte]);
		printf("\", %llu]", sample->located[i].offset);
	}
	printf("], ");
}

static void print_sample(const struct taken *sample, int by_id)
{
	__u64 stored[MAX_FRAMES] = { 0 };
	bpf_map_lookup_elem(by_id, &(__u32){ (__u32)sample->kernel_id }, stored);
	printf("{");
	print_addresses("kernel", sample->kernel, sample->kernel_size);
	print_addresses("kernel_by_id", stored, sizeof(stored));
	print_addresses("user", sample->user, sample->user_size);
	print_located(sample);
	printf("\"id\": %ld}\n", sample->kernel_id);
}

static void sample_command(char **command, int program)
{
	pid_t child = fork();
	if (child == 0) {
		raise(SIGSTOP);
		execvp(command[0], command);
		_exit(127);
	}
	waitpid(child, NULL, WUNTRACED);

	struct perf_event_attr attributes = { .size = sizeof(attributes),
					      .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .sample_period = 1000000 };
	int event = (int)syscall(SYS_perf_event_open, &attributes, child, -1, -1, 0);
	bool is_attached = event >= 0 && ioctl(event, PERF_EVENT_IOC_SET_BPF, program) == 0;
	kill(child, is_attached ? SIGCONT : SIGKILL);
	if (!is_attached)
		err(1, "cannot sample the command");
	waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
	struct bpf_object *object = argc > 2 ? bpf_object__open(argv[1]) : NULL;
	if (!object || bpf_object__load(object) < 0)
		err(1, "cannot load the BPF object");
	sample_command(argv + 2, bpf_program__fd(bpf_object__find_program_by_name(object, "take")));

	static struct results results;
	bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object, ".bss"), &(__u32){ 0 },
			    &results);
	for (__u64 i = 0; i < results.count; i++)
		print_sample(&results.taken[i], bpf_object__find_map_fd_by_name(object, "by_id"));
	return 0;
}
