#include "capture/loader/resumptions.h"

#include <bpf/bpf.h>

#include "base/memory.h"
#include "bpf/records.h"
#include "capture/loader/feature_tests.h"
#include "capture/probes/links.h"

#include "skeleton.h"

#define TRACEPOINT "sched_exit_tp"

void resumptions_configure(struct skeleton *skeleton, bool with_waits)
{
	bool has_tracepoint = with_waits && !feature_test_tracepoint(TRACEPOINT);
	bpf_program__set_autoload(skeleton->progs.on_resume, has_tracepoint);
	bpf_program__set_autoload(skeleton->progs.on_resume_by_kprobe,
				  with_waits && !has_tracepoint &&
					  access("/sys/bus/event_source/devices/kprobe", F_OK) ==
						  0);
}

static int attach_kprobe(int program)
{
	// GCC gives a function a suffix when it has changed how the arguments are passed.
	static const char *const names[] = { "finish_task_switch.isra.0", "finish_task_switch" };
	int link = -1;
	for (size_t i = 0; i < COUNT_OF(names) && link < 0; i++)
		link = link_perf_probe(
			program, &(struct perf_probe){ .kind = "kprobe", .target = names[i] });
	return link;
}

int resumptions_attach(struct skeleton *skeleton)
{
	__auto_type programs = &skeleton->progs;
	int link = -1;
	if (bpf_program__autoload(programs->on_resume))
		link = bpf_raw_tracepoint_open(TRACEPOINT, bpf_program__fd(programs->on_resume));
	else if (bpf_program__autoload(programs->on_resume_by_kprobe))
		link = attach_kprobe(bpf_program__fd(programs->on_resume_by_kprobe));
	skeleton->bss->sees_resumptions = link >= 0;
	return link < 0 ? -1 : link;
}
