#include "capture/probes/links.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/errno_names.h"
#include "base/memory.h"
#include "base/procfs.h"
#include "capture/perf/perf_event.h"
#include "capture/probes/site_attacher.h"

int link_perf_probe(int program, const struct perf_probe *probe)
{
	OWNED(free) char *type = procfs_read("/sys/bus/event_source/devices/%s/type", probe->kind);
	if (!type)
		return -ENOSYS;
	struct perf_event_attr attributes = { .type = (uint32_t)strtoul(type, NULL, 10),
					      .config = probe->is_return | probe->semaphore << 32,
					      .config1 = (uintptr_t)probe->target,
					      .config2 = probe->offset };
	// The program runs on every CPU, whichever the event is for.
	CLEANUP(close_fd)
	int event = probe->pid ? perf_event_open(&attributes, probe->pid, PERF_ANY_CPU)
			       : perf_event_open(&attributes, PERF_ANY_TASK, sched_getcpu());
	if (event < 0)
		return -errno;
	if (!probe->cookie)
		return ioctl(event, PERF_EVENT_IOC_SET_BPF, program) < 0 ? -errno : take_fd(&event);
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = probe->cookie);
	return bpf_link_create(program, event, BPF_PERF_EVENT, &options);
}

// libbpf learnt this only in 1.3.
int link_uprobe_multi(int program, const struct uprobe_multi *set)
{
	struct {
		uint32_t program, target, attach_type, flags;
		uint64_t path, offsets, reference_counters, cookies;
		uint32_t count, set_flags, pid, unused;
	} request = { .program = (uint32_t)program,
		      .attach_type = ATTACH_UPROBE_MULTI,
		      .path = (uintptr_t)set->path,
		      .offsets = (uintptr_t)set->offsets,
		      .reference_counters = (uintptr_t)set->semaphores,
		      .cookies = (uintptr_t)set->cookies,
		      .count = (uint32_t)set->count,
		      .pid = (uint32_t)set->pid };
	int link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
	return link < 0 ? -errno : link;
}

// libbpf learnt of its cookie only in 1.4.
int link_tracepoint(int program, const char *name, uint64_t cookie)
{
	struct {
		uint64_t name;
		uint32_t program, unused;
		uint64_t cookie;
	} request = { (uintptr_t)name, (uint32_t)program, 0, cookie };
	int link = (int)syscall(SYS_bpf, BPF_RAW_TRACEPOINT_OPEN, &request, sizeof(request));
	return link < 0 ? -errno : link;
}

int links_keep(struct int_array *links, int link)
{
	if (link >= 0)
		array_push(links, link);
	return link < 0 ? link : 0;
}

int links_attach_program(struct int_array *links, const struct bpf_program *program,
			 const char *tracepoint)
{
	if (!bpf_program__autoload(program))
		return 0;
	return links_keep(links, bpf_raw_tracepoint_open(tracepoint, bpf_program__fd(program)));
}

void links_close(struct int_array *links)
{
	while (links->count)
		close(array_pop(links));
	array_free(links);
}

struct ember_error *links_judge(struct probes *probes, const struct probe *probe, int result)
{
	const char *name = probe->function->name;
	if (!result)
		return NULL;
	if (result == -ENOSYS)
		return error_new(
			ENOSYS,
			"cannot attach %s: this kernel has no %s; syscall: probes work without",
			name, attacher_of(probe)->facility);
	if (result == -EPERM || result == -EACCES)
		return error_new(
			EPERM,
			"cannot attach %s: the kernel wants root, or CAP_SYS_ADMIN, for that",
			name);

	bool is_refused = result == -EINVAL || result == -EILSEQ || result == -EBUSY ||
			  result == -ENOENT || result == -EADDRNOTAVAIL ||
			  result == -errno_number("ENOTSUPP") || result == -EOPNOTSUPP;
	const char *cause = is_refused ? attacher_of(probe)->refusal : strerror(-result);
	if (!is_refused || !probe->is_optional)
		return error_new(-result, "cannot attach %s: %s", name, cause);
	probes_notice(probes, "%s is left out: %s", name, cause);
	return NULL;
}

void links_warn_if_many(struct probes *probes, struct int_array links)
{
	enum {
		MANY = 50,
		CLOSED_IN_A_SECOND = 10
	};
	if (links.count > MANY)
		probes_notice(
			probes,
			"this kernel takes %zu probes out one at a time, so stopping may take %zu s",
			links.count, links.count / CLOSED_IN_A_SECOND);
}
