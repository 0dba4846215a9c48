#include "capture/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/memory.h"
#include "capture/event_spec.h"
#include "capture/links.h"
#include "capture/sampler.h"

#include "skeleton.h"

struct hooks {
	struct probes *probes;
	int *links; // array
	struct {
		const struct user_file *key;
		struct uprobes *value;
	} * files; // map
};

DEFINE_OWNED(struct hooks *, hooks_destroy)

// The processor keeps branch records only while some event asks for them. This one never overflows.
static struct ember_error *keep_branch_records(struct hooks *hooks, size_t cpu_count)
{
	struct event_spec spec;
	TRY(event_spec_parse(&(struct ember_capture_options){ .period = INT32_MAX,
							      .branches = EMBER_BRANCHES_ANY },
			     &spec));
	spec.attributes.disabled = false;
	for (size_t cpu = 0; cpu < cpu_count; cpu++) {
		int event = sampler_open_event(&spec, cpu);
		if (links_keep(&hooks->links, event) && errno != ENODEV)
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

struct ember_error *hooks_create(struct probes *probes, size_t cpu_count, struct hooks **ret)
{
	OWNED(hooks_destroy) struct hooks *hooks = NEW(struct hooks);
	hooks->probes = probes;
	if (probes->take_branches)
		TRY(keep_branch_records(hooks, cpu_count));
	*ret = TAKE(hooks);
	return NULL;
}

void hooks_destroy(struct hooks *hooks)
{
	if (!hooks)
		return;
	map_each(file, hooks->files)
		uprobes_destroy(file->value);
	hmfree(hooks->files);
	links_close(&hooks->links);
	free(hooks);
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

	struct hook entry = { .kind = "kprobe",
			      .target = probe->function->symbol,
			      .cookie = skeleton->rodata->settings.has_cookies ? probe->id : 0 };
	struct hook exit = entry;
	exit.is_return = true;
	int result =
		probes_site_sees_return(setup->probes, probe->id)
			? links_keep(links, link_hook(bpf_program__fd(skeleton->progs.on_kretprobe),
						      &exit))
			: 0;
	return result
		       ?: links_keep(links,
				     link_hook(bpf_program__fd(skeleton->progs.on_kprobe), &entry));
}

struct ember_error *hooks_attach(struct hooks *hooks, struct skeleton *skeleton,
				 const struct probe_setup *setup, const struct uprobe_reach *reach)
{
	if (attach_program(&hooks->links, skeleton->progs.on_syscall_return, "sys_exit") ||
	    attach_program(&hooks->links, skeleton->progs.on_syscall_entry, "sys_enter"))
		return error_errno("cannot watch system calls");

	array_each(each, hooks->probes->all) {
		const struct probe *probe = *each;
		const struct user_file *file = probe->function->file;
		if (file && hmgeti(hooks->files, file) < 0) {
			struct uprobes *uprobes;
			TRY(uprobes_attach(skeleton, setup, hooks->probes, file, reach, &uprobes));
			hmput(hooks->files, file, uprobes);
		} else if (probe->plan.kind == SITE_KERNEL && probe_leads_site(probe)) {
			TRY(probe_programs_keep_cookie(skeleton, probe->function,
						       probe->function->position, probe->id));
			CLEANUP(links_close) int *links = NULL;
			int result = attach_in_kernel(&links, skeleton, setup, probe);
			TRY(links_judge(hooks->probes, probe, result));
			for (; !result && arrlen(links); arrdel(links, 0))
				arrput(hooks->links, links[0]);
		}
	}
	links_warn_if_many(hooks->probes, hooks->links);
	return NULL;
}

unsigned hooks_give_way(struct hooks *hooks)
{
	unsigned count = 0;
	map_each(file, hooks->files) {
		if (file->value && uprobes_are_in_the_way(file->value)) {
			uprobes_destroy(TAKE(file->value));
			count++;
		} else if (file->value && uprobes_are_abandoned(file->value)) {
			uprobes_destroy(TAKE(file->value));
		}
	}
	return count;
}
