#include "capture/loader/feature_tests.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>

#include "base/memory.h"
#include "capture/perf/perf_event.h"
#include "capture/probes/links.h"
#include "object/kernel_btf.h"
#include "object/object.h"

// Every kernel has it, and it is seldom called.
#define KERNEL_FUNCTION "vfs_rmdir"

static int load(enum bpf_prog_type type, struct bpf_prog_load_opts *options)
{
	static const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	return bpf_prog_load(type, "trial", "Dual MIT/GPL", return_zero, COUNT_OF(return_zero),
			     options);
}

static int outcome(int fd)
{
	return fd < 0 ? fd : close(fd);
}

int feature_test_tracepoint(const char *name)
{
	CLEANUP(close_fd) int program = load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL);
	return program < 0 ? program : outcome(bpf_raw_tracepoint_open(name, program));
}

int feature_test_raw_tracepoint(void)
{
	return feature_test_tracepoint("sched_process_exec");
}

int feature_test_event(struct perf_event_attr attributes)
{
	CLEANUP(close_fd) int event = perf_event_open(&attributes, PERF_OWN_TASK, PERF_ANY_CPU);
	if (event < 0)
		return -errno;
	CLEANUP(close_fd) int program = load(BPF_PROG_TYPE_PERF_EVENT, NULL);
	return program < 0					   ? program
	       : ioctl(event, PERF_EVENT_IOC_SET_BPF, program) < 0 ? -errno
								   : 0;
}

static int try_probe(const char *kind, const char *target, uint64_t offset)
{
	CLEANUP(close_fd) int program = load(BPF_PROG_TYPE_KPROBE, NULL);
	struct perf_probe probe = {
		.kind = kind, .target = target, .offset = offset, .pid = getpid()
	};
	return program < 0 ? program : outcome(link_perf_probe(program, &probe));
}

int feature_test_kprobe(void)
{
	return try_probe("kprobe", KERNEL_FUNCTION, 0);
}

int feature_test_uprobe(void)
{
	// Our own entry point, which will not run again.
	uint64_t offset;
	OWNED(object_release) struct object *self = NULL;
	OWNED(ember_error_destroy) struct ember_error *error = object_open("/proc/self/exe", &self);
	if (error || !object_file_offset(self, self->entry_address, &offset))
		return -ENOEXEC;
	return try_probe("uprobe", "/proc/self/exe", offset);
}

int feature_test_fentry(void)
{
	struct btf *btf = btf__parse_raw(KERNEL_BTF);
	int id = btf ? btf__find_by_name_kind(btf, KERNEL_FUNCTION, BTF_KIND_FUNC) : -ENOENT;
	btf__free(btf);
	if (id < 0)
		return id;

	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_TRACE_FENTRY,
		    .attach_btf_id = (uint32_t)id);
	CLEANUP(close_fd) int program = load(BPF_PROG_TYPE_TRACING, &options);
	return program < 0 ? program : outcome(bpf_raw_tracepoint_open(NULL, program));
}

int feature_test_cookies(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_get_attach_cookie, NULL) == 1
		       ? 0
		       : -ENOSYS;
}

int feature_test_sleeping_uprobe(void)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE);
	return outcome(load(BPF_PROG_TYPE_KPROBE, &options));
}

// `is_bound` asks whether a link can also be limited to one process.
int feature_test_uprobe_multi(bool is_bound)
{
	// A kernel with uprobe_multi gets as far as finding that "/" is no regular file. Until
	// Linux 6.10, a link that was limited to a process missed its other threads. The same fix
	// made a negative PID an error, so that is what is tested.
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
	CLEANUP(close_fd) int program = load(BPF_PROG_TYPE_KPROBE, &options);
	struct uprobe_multi set = { .path = "/", .offsets = &(uint64_t){ 0 }, .count = 1 };
	if (program < 0 || outcome(link_uprobe_multi(program, &set)) != -EBADF)
		return -ENOSYS;
	set.pid = -1;
	return !is_bound || outcome(link_uprobe_multi(program, &set)) == -EINVAL ? 0 : -ENOSYS;
}
