// precise_attach OBJECT: prints the errno of attaching a program that takes stacks to a precise
// event, for three ways of setting that event up.
#include <bpf/libbpf.h>
#include <err.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int attach(int program, __u64 sample_type, bool exclude_callchain_kernel)
{
	struct perf_event_attr attributes = {
		.size = sizeof(attributes),
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_period = 1000000,
		.disabled = true,
		.precise_ip = 1,
		.sample_type = sample_type,
		.exclude_callchain_kernel = exclude_callchain_kernel,
	};
	int event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
	if (event < 0)
		err(1, "cannot open a precise event");
	return ioctl(event, PERF_EVENT_IOC_SET_BPF, program) < 0 ? errno : 0;
}

int main(int argc, char **argv)
{
	struct bpf_object *object = argc > 1 ? bpf_object__open(argv[1]) : NULL;
	if (!object || bpf_object__load(object) < 0)
		err(1, "cannot load the BPF object");
	int program = bpf_program__fd(bpf_object__find_program_by_name(object, "take"));
	printf("%d\n", attach(program, 0, false));
	printf("%d\n", attach(program, PERF_SAMPLE_CALLCHAIN, true));
	printf("%d\n", attach(program, PERF_SAMPLE_CALLCHAIN, false));
	return 0;
}
