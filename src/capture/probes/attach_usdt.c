// Attaches usdt: probes. They are uprobes with a program of their own, and go in with the other
// breakpoints of their file; see uprobes.h.
//
// We never write a semaphore. The kernel is given its offset, raises it in each process that gets
// the breakpoint, and lowers it when it takes that out. So nothing is left behind if we are killed.
#include "capture/probes/site_attacher.h"

#include "skeleton.h"

static void configure(struct site_needs needs, struct skeleton *skeleton, struct probe_setup *setup)
{
	size_t count = 0;
	array_each(probe, ARRAY_IF(needs.site_count, setup->probes->all))
		count += (*probe)->function->marks.count;
	bpf_map__set_max_entries(skeleton->maps.usdt_sites, (uint32_t)count + 1);
	breakpoints_configure(skeleton->progs.on_usdt, needs, skeleton, setup);
}

const struct site_attacher usdt_attacher = {
	.choose = breakpoints_choose,
	.configure = configure,
	.attach_site = breakpoints_attach,
	.facility = "uprobes",
	.refusal =
		"the kernel refuses it, as it does if another tracer is there without its semaphore",
};
