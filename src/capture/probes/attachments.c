#include "capture/probes/attachments.h"

#include <bpf/libbpf.h>
#include <errno.h>

#include "base/memory.h"
#include "capture/perf/event_spec.h"
#include "capture/perf/sampler.h"
#include "capture/probes/links.h"
#include "capture/probes/site_attacher.h"

struct attachments {
	struct probes *probes;
	struct int_array links, quick_links;
	MAP(PAIR(const struct user_file *, struct uprobes *)) files;
	unsigned unmapped_count;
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
	// The way into the kernel would push all of a program's branches out of the record.
	bool wants_kernel = false;
	array_each(probe, attachments->probes->all)
		wants_kernel |= (*probe)->branches_fetch != NO_FETCH &&
				!site_has((*probe)->function->site, SITE_IN_USER_CODE);
	spec.attributes.branch_sample_type |=
		PERF_SAMPLE_BRANCH_USER | (wants_kernel ? PERF_SAMPLE_BRANCH_KERNEL : 0);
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
	links_close(&attachments->quick_links);
	map_each(file, attachments->files)
		uprobes_destroy(file->value);
	map_free(&attachments->files);
	links_close(&attachments->links);
	free(attachments);
}

void attachments_take_links(struct attachments *attachments, struct int_array *links)
{
	array_each(link, *links)
		array_push(&attachments->links, *link);
	array_free(links);
}

void attachments_take_quick_link(struct attachments *attachments, int link)
{
	array_push(&attachments->quick_links, link);
}

bool attachments_have_file(struct attachments *attachments, const struct user_file *file)
{
	return map_has(&attachments->files, file);
}

void attachments_take_file(struct attachments *attachments, const struct user_file *file,
			   struct uprobes *uprobes)
{
	map_set(&attachments->files, file, uprobes);
}

struct ember_error *attachments_attach(struct attachments *attachments, struct skeleton *skeleton,
				       const struct probe_setup *setup,
				       const struct uprobe_reach *reach)
{
	struct attach_context context = { skeleton, setup, reach, attachments->probes,
					  attachments };
	for (size_t kind = 0; kind < SITE_KIND_COUNT; kind++)
		if (all_attachers[kind]->attach_all)
			TRY(all_attachers[kind]->attach_all(&context));
	array_each(probe, attachments->probes->all)
		if (probe_leads_site(*probe) && attacher_of(*probe)->attach_site)
			TRY(attacher_of(*probe)->attach_site(&context, *probe));
	links_warn_if_many(attachments->probes, attachments->links);
	return NULL;
}

static void tell_if_unmapped(struct attachments *attachments, const struct user_file *file,
			     const struct uprobes *uprobes)
{
	if (!uprobes || !uprobes_were_never_mapped(uprobes))
		return;
	attachments->unmapped_count++;
	array_push(
		&attachments->probes->notices,
		string_format(
			"no process in scope ever mapped %s, so its probes saw nothing; they may run another copy, or a file that has replaced it",
			file->object->path));
}

unsigned attachments_tell_of_unmapped(struct attachments *attachments)
{
	map_each(file, attachments->files)
		tell_if_unmapped(attachments, file->key, file->value);
	return attachments->unmapped_count;
}

unsigned attachments_give_way(struct attachments *attachments)
{
	unsigned count = 0;
	map_each(file, attachments->files) {
		if (file->value && uprobes_are_in_the_way(file->value)) {
			uprobes_destroy(TAKE(file->value));
			count++;
		} else if (file->value && uprobes_are_abandoned(file->value)) {
			tell_if_unmapped(attachments, file->key, file->value);
			uprobes_destroy(TAKE(file->value));
		}
	}
	return count;
}
