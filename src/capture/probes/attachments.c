#include "capture/probes/attachments.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/memory.h"
#include "capture/perf/event_spec.h"
#include "capture/perf/sampler.h"
#include "capture/probes/links.h"

#include "skeleton.h"

struct attachments {
	struct probes *probes;
	int *links; // array
	struct {
		const struct user_file *key;
		struct uprobes *value;
	} * files; // map
};

DEFINE_OWNED(struct attachments *, attachments_destroy)

// The processor keeps branch records only while some event asks for them. This one never overflows.
static struct ember_error *keep_branch_records(struct attachments *attachments, size_t cpu_count)
{
	struct event_spec spec;
	TRY(event_spec_parse(&(struct ember_capture_options){ .period = INT32_MAX,
							      .branches = EMBER_BRANCHES_ANY },
			     &spec));
	spec.attributes.disabled = false;
	for (size_t cpu = 0; cpu < cpu_count; cpu++) {
		int event = sampler_open_event(&spec, cpu);
		if (links_keep(&attachments->links, event) && errno != ENODEV)
			return error_new(
				ENOTSUP,
				"cannot take lbr: this processor has no branch records, or its hypervisor hides them; leave that item out");
	}
	if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_get_branch_snapshot, NULL) != 1)
		return error_new(
			ENOTSUP,
			"cannot take lbr: a probe can read branch records only since Linux 5.16; leave that item out");
	return NULL;
}

struct ember_error *attachments_create(struct probes *probes, size_t cpu_count,
				       struct attachments **ret)
{
	OWNED(attachments_destroy) struct attachments *attachments = NEW(struct attachments);
	attachments->probes = probes;
	if (probes->take_branches)
		TRY(keep_branch_records(attachments, cpu_count));
	*ret = TAKE(attachments);
	return NULL;
}

void attachments_destroy(struct attachments *attachments)
{
	if (!attachments)
		return;
	map_each(file, attachments->files)
		uprobes_destroy(file->value);
	hmfree(attachments->files);
	links_close(&attachments->links);
	free(attachments);
}

// Without a tracepoint's name, to what the program was loaded for. Returns 0 or a negative errno.
static int attach_program(int **links, const struct bpf_program *program, const char *tracepoint)
{
	if (!bpf_program__autoload(program))
		return 0;
	return links_keep(links, bpf_raw_tracepoint_open(tracepoint, bpf_program__fd(program)));
}

// A return goes before its entry, so that no call is left waiting. Then the entry's kprobe also
// runs first, and sees the real return address.
static int attach_in_kernel(int **links, struct skeleton *skeleton, const struct probe_setup *setup,
			    const struct probe *probe)
{
	for (unsigned slot = 0; slot < FENTRY_SLOTS; slot++) {
		if (setup->fentry_probes[slot] == probe->id &&
		    !attach_program(links, probe_programs_fentry(skeleton, slot, true), NULL) &&
		    !attach_program(links, probe_programs_fentry(skeleton, slot, false), NULL))
			return 0;
	}
	links_close(links);

	struct perf_probe entry = { .kind = "kprobe",
				    .target = probe->function->symbol,
				    .cookie = skeleton->rodata->settings.has_cookies ? probe->id
										     : 0 };
	struct perf_probe exit = entry;
	exit.is_return = true;
	int result =
		probes_site_sees_return(setup->probes, probe->id)
			? links_keep(links,
				     link_perf_probe(bpf_program__fd(skeleton->progs.on_kretprobe),
						     &exit))
			: 0;
	return result
		       ?: links_keep(links,
				     link_perf_probe(bpf_program__fd(skeleton->progs.on_kprobe),
						     &entry));
}

struct ember_error *attachments_attach(struct attachments *attachments, struct skeleton *skeleton,
				       const struct probe_setup *setup,
				       const struct uprobe_reach *reach)
{
	if (attach_program(&attachments->links, skeleton->progs.on_syscall_return, "sys_exit") ||
	    attach_program(&attachments->links, skeleton->progs.on_syscall_entry, "sys_enter"))
		return error_errno("cannot watch system calls");

	array_each(each, attachments->probes->all) {
		const struct probe *probe = *each;
		const struct user_file *file = probe->function->file;
		if (file && hmgeti(attachments->files, file) < 0) {
			struct uprobes *uprobes;
			TRY(uprobes_attach(skeleton, setup, attachments->probes, file, reach,
					   &uprobes));
			hmput(attachments->files, file, uprobes);
		} else if (probe->plan.kind == SITE_KERNEL && probe_leads_site(probe)) {
			TRY(probe_programs_keep_cookie(skeleton, probe->function,
						       probe->function->position, probe->id));
			CLEANUP(links_close) int *links = NULL;
			int result = attach_in_kernel(&links, skeleton, setup, probe);
			TRY(links_judge(attachments->probes, probe, result));
			for (; !result && arrlen(links); arrdel(links, 0))
				arrput(attachments->links, links[0]);
		}
	}
	links_warn_if_many(attachments->probes, attachments->links);
	return NULL;
}

unsigned attachments_give_way(struct attachments *attachments)
{
	unsigned count = 0;
	map_each(file, attachments->files) {
		if (file->value && uprobes_are_in_the_way(file->value)) {
			uprobes_destroy(TAKE(file->value));
			count++;
		} else if (file->value && uprobes_are_abandoned(file->value)) {
			uprobes_destroy(TAKE(file->value));
		}
	}
	return count;
}
