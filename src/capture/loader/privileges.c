#include "capture/loader/privileges.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/memory.h"
#include "base/procfs.h"

// Kernels before 5.11 charge maps to the limit on locked memory.
#define LOCKED_MEMORY_NEEDED (64U << 20)

bool privileges_include(unsigned capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	return syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

char *privileges_missing(void)
{
	char *names = NULL;
	if (privileges_include(CAP_SYS_ADMIN))
		return NULL;
	if (!privileges_include(CAP_BPF))
		string_append(&names, "CAP_BPF");
	if (!privileges_include(CAP_PERFMON))
		string_append(&names, "%sCAP_PERFMON", names ? " and " : "");
	return names;
}

bool privileges_are_borrowed(void)
{
	return getauxval(AT_SECURE);
}

void privileges_drop(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	if (syscall(SYS_capset, &header, none) < 0)
		abort();
}

bool privileges_are_locked_down(void)
{
	OWNED(free) char *modes = procfs_read("/sys/kernel/security/lockdown");
	return modes && strstr(modes, "[confidentiality]");
}

static const char *other_cause(const char *action)
{
	struct rlimit locked;
	OWNED(free) char *paranoia = procfs_read("/proc/sys/kernel/perf_event_paranoid");
	bool is_bpf = strstr(action, "BPF");
	if (privileges_are_locked_down())
		return "the kernel is locked down for confidentiality; boot with lockdown=integrity";
	// Debian and Ubuntu add these levels, and some of their kernels know no exception for
	// CAP_PERFMON.
	if (!is_bpf && paranoia && strtol(paranoia, NULL, 10) > 2 &&
	    !privileges_include(CAP_SYS_ADMIN))
		return "with kernel.perf_event_paranoid above 2 that needs CAP_SYS_ADMIN; set it to 2, or use sudo";
	if (is_bpf && !privileges_include(CAP_SYS_RESOURCE) &&
	    getrlimit(RLIMIT_MEMLOCK, &locked) == 0 && locked.rlim_cur < LOCKED_MEMORY_NEEDED)
		return "before Linux 5.11 that needs CAP_SYS_RESOURCE or `ulimit -l 65536`; in a container, add --privileged";
	return "in a container, add --privileged; otherwise look for a security module or a seccomp filter";
}

struct ember_error *privileges_error(const char *action)
{
	OWNED(free) char *missing = privileges_missing();
	if (missing)
		return error_new(EPERM, "cannot %s without %s; %s", action, missing,
				 geteuid() ? "run emberline with sudo"
					   : "in a container, add --privileged");
	return error_new(EPERM, "cannot %s: %s", action, other_cause(action));
}
