#include "doctor/checks.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "capture/capture.h"
#include "capture/files/fetcher.h"
#include "capture/loader/feature_tests.h"
#include "capture/loader/privileges.h"
#include "capture/perf/event_spec.h"
#include "object/kernel_btf.h"
#include "symbols/kernel.h"

#define CHECK(name)                                                                           \
	static bool name(const struct ember_capture_options *options __attribute__((unused)), \
			 char **ret)

// For a trial's result.
static bool conclude(int result, const char *success, char **ret)
{
	enum {
		KERNEL_NOT_SUPPORTED = 524
	};
	OWNED(free) char *missing = privileges_missing();
	bool is_absent = result == -ENOSYS || result == -ENOENT || result == -EOPNOTSUPP ||
			 result == -KERNEL_NOT_SUPPORTED;
	*ret = string_copy(!result     ? success
			   : is_absent ? "not on this machine"
			   : missing   ? "not known without privileges"
				       : strerror(-result));
	return !result;
}

CHECK(check_kernel)
{
	struct utsname system;
	uname(&system);
	*ret = string_format("Linux %s on %s", system.release, system.machine);
	return true;
}

CHECK(check_privileges)
{
	OWNED(free) char *missing = privileges_missing();
	*ret = missing ? string_format("lacks %s", missing)
		       : string_copy(geteuid() ? "has CAP_BPF and CAP_PERFMON" : "root");
	return !missing;
}

CHECK(check_other_users)
{
	bool may_trace = privileges_include(CAP_SYS_PTRACE);
	*ret = string_format("%s CAP_SYS_PTRACE", may_trace ? "has" : "lacks");
	return may_trace;
}

CHECK(check_priority)
{
	bool is_granted = fetcher_may_be_real_time();
	*ret = string_format("a real-time thread is %s", is_granted ? "allowed" : "refused");
	return is_granted;
}

CHECK(check_lockdown)
{
	bool is_locked = privileges_are_locked_down();
	*ret = string_copy(is_locked ? "confidentiality" : "allows BPF to read the kernel");
	return !is_locked;
}

CHECK(check_btf)
{
	const char *path = options->btf ?: KERNEL_BTF;
	struct btf *btf = btf__parse(path, NULL);
	*ret = btf ? string_format("%u types in %s", btf__type_cnt(btf), path)
		   : string_format("%s is missing, or is not BTF", path);
	btf__free(btf);
	return btf;
}

CHECK(check_raw_tracepoint)
{
	return conclude(feature_test_raw_tracepoint(), "load and attach", ret);
}

static int try_event(const char *event, enum ember_branches branches)
{
	struct event_spec spec;
	OWNED(ember_error_destroy)
	struct ember_error *error = event_spec_parse(
		&(struct ember_capture_options){
			.event = event, .frequency = 1, .branches = branches },
		&spec);
	return error ? -EINVAL : feature_test_event(spec.attributes);
}

CHECK(check_perf_event)
{
	return conclude(try_event(DEFAULT_EVENT, EMBER_BRANCHES_NONE),
			"load and attach to cpu-clock", ret);
}

static void note_sample(void *context, const struct sample *sample)
{
	if (sample->outcome == WALK_COMPLETE && sample->finished_in_kernel)
		*(uint32_t *)context = sample->user_depth;
}

// Samples ourselves until the kernel has unwound a whole stack.
CHECK(check_recording)
{
	uint32_t depth = 0;
	struct ember_capture_options own = { .pids = &(pid_t){ getpid() },
					     .pid_count = 1,
					     .period = 5 * MILLISECOND,
					     .btf = options->btf };
	OWNED(capture_destroy) struct capture *capture = NULL;
	OWNED(ember_error_destroy)
	struct ember_error *error = capture_create(
		&own, &(struct capture_sink){ .context = &depth, .sample = note_sample }, &capture);
	for (int64_t deadline = monotonic_ns() + 10 * SECOND;
	     !error && !depth && monotonic_ns() < deadline;)
		error = capture_poll(capture, 0);

	*ret = depth ? string_format("the kernel unwound a whole stack of %u frames", depth)
		     : string_copy(error ? ember_error_message(error)
					 : "no stack was unwound in the kernel");
	return depth;
}

CHECK(check_kernel_symbols)
{
	struct kernel_symbols *symbols = kernel_symbols_create();
	const char *problem = kernel_symbols_find(symbols, 0).problem;
	*ret = string_copy(problem ? "/proc/kallsyms hides its addresses"
				   : "/proc/kallsyms can be read");
	kernel_symbols_destroy(symbols);
	return !problem;
}

CHECK(check_counters)
{
	return conclude(try_event("cycles", EMBER_BRANCHES_NONE), "cycles can be sampled", ret);
}

CHECK(check_precision)
{
	int result = -EINVAL;
	for (int precision = MAX_PRECISION; precision > 0; precision--) {
		OWNED(free) char *event = string_format("cycles:%.*s", precision, "ppp");
		OWNED(free) char *success = string_format("up to %s", event);
		result = try_event(event, EMBER_BRANCHES_NONE);
		if (!result)
			return conclude(result, success, ret);
	}
	return conclude(result, "", ret);
}

CHECK(check_branches)
{
	bool has_call_stacks = !try_event("cycles", EMBER_BRANCHES_CALL_STACK);
	return conclude(try_event("cycles", EMBER_BRANCHES_ANY),
			has_call_stacks ? "with call stacks" : "without call stacks", ret);
}

CHECK(check_kprobe)
{
	return conclude(feature_test_kprobe(), "load and attach", ret);
}

CHECK(check_uprobe)
{
	return conclude(feature_test_uprobe(), "load and attach", ret);
}

CHECK(check_fentry)
{
	return conclude(feature_test_fentry(), "load and attach", ret);
}

CHECK(check_limits)
{
	enum {
		FILES_NEEDED = 4096
	};
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	unsigned long rate = procfs_perf_limit("max_sample_rate", 0),
		      depth = procfs_perf_limit("max_stack", 0);
	*ret = string_format("%lu Hz, %lu kernel frames, %lu open files", rate, depth,
			     (unsigned long)files.rlim_max);
	return rate >= DEFAULT_FREQUENCY && depth >= KERNEL_MAX_DEPTH &&
	       files.rlim_max >= FILES_NEEDED;
}

#define EVERYTHING "all recording"
#define NEEDS_PRIVILEGES "run as root, on Linux 5.10 or later built with CONFIG_BPF_EVENTS"
#define NEEDS_PMU \
	"run as root, on a machine or a hypervisor that exposes them; -e cpu-clock works without"

const struct check doctor_checks[] = {
	{ "kernel", true, EVERYTHING, "", check_kernel },
	{ "privileges", true, EVERYTHING,
	  "use sudo, or grant CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE", check_privileges },
	{ "lockdown", true, EVERYTHING, "boot with lockdown=integrity", check_lockdown },
	{ "btf", true, EVERYTHING,
	  "use a kernel built with CONFIG_DEBUG_INFO_BTF, or give --btf FILE", check_btf },
	{ "raw_tracepoint", true, EVERYTHING, NEEDS_PRIVILEGES, check_raw_tracepoint },
	{ "perf_event", true, "samples; watch and --no-samples work without", NEEDS_PRIVILEGES,
	  check_perf_event },
	{ "recording", true, EVERYTHING,
	  "mend what failed above; EMBERLINE_DEBUG=1 shows the verifier's log", check_recording },
	{ "other_users", false, "stacks of other users' running processes", "grant CAP_SYS_PTRACE",
	  check_other_users },
	{ "priority", false,
	  "on a busy machine, names of short programs, and a job that unmounts their file system at once",
	  "grant CAP_SYS_NICE, in a cgroup that may run real-time tasks", check_priority },
	{ "kernel_symbols", false, "names of kernel frames",
	  "grant CAP_SYSLOG, and set kernel.kptr_restrict below 2", check_kernel_symbols },
	{ "limits", false, "the default rate, deep kernel stacks, or recordings of many programs",
	  "raise kernel.perf_event_max_sample_rate, kernel.perf_event_max_stack or ulimit -Hn",
	  check_limits },
	{ "pmu", false, "-e cycles and other hardware events", NEEDS_PMU, check_counters },
	{ "precision", false, "the :p modifiers", NEEDS_PMU, check_precision },
	{ "lbr", false, "record --lbr, and lbr in a spec",
	  "run as root, on a processor with branch records, outside a virtual machine",
	  check_branches },
	{ "kprobe", false, "kprobe: specs, unless fentry works and they name 8 functions at most",
	  "run as root, on a kernel built with CONFIG_KPROBE_EVENTS", check_kprobe },
	{ "uprobe", false, "uprobe: specs",
	  "run as root, on a kernel built with CONFIG_UPROBE_EVENTS", check_uprobe },
	{ "fentry", false, "kprobe: specs, which then need kprobes and cost more",
	  "run as root, on a kernel that has BTF and CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS, and permits it",
	  check_fentry },
	{ 0 },
};
