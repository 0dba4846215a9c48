// Attaches kprobe: probes. fentry and fexit cost less for each call, but need a pair of programs
// loaded for each function, in one of a few slots. Whatever does not get a slot, or is refused
// there, gets a kprobe and a kretprobe, whose two programs serve all functions.
#include "base/memory.h"
#include "capture/loader/feature_tests.h"
#include "capture/loader/programs.h"
#include "capture/probes/links.h"
#include "capture/probes/site_attacher.h"

#include "skeleton.h"

static void choose(struct site_needs needs, struct probe_setup *setup, struct settings *settings)
{
	settings->has_cookies = settings->has_cookies || !feature_test_cookies();
	// With many functions, kprobes are quicker to set up.
	setup->uses_fentry = needs.site_count <= FENTRY_SLOTS;
}

static struct bpf_program *fentry_program(const struct skeleton *skeleton, unsigned slot,
					  bool is_exit)
{
	OWNED(free) char *name = string_format("on_%s_%u", is_exit ? "fexit" : "fentry", slot);
	return bpf_object__find_program_by_name(skeleton->obj, name);
}

// The program reads its arguments as if each had one register.
static bool suits_fentry(const struct function *function)
{
	bool suits =
		function->is_typed && !function->is_variadic &&
		function->parameters.count <= FENTRY_ARGUMENTS && !strchr(function->symbol, '.') &&
		(function->result.type->kind == TYPE_OPAQUE || type_is_word(function->result.type));
	array_each(parameter, function->parameters)
		suits &= type_is_word(parameter->type);
	return suits;
}

static void configure_fentry(struct skeleton *skeleton, struct probe_setup *setup)
{
	unsigned slot = 0;
	memset(setup->fentry_probes, 0, sizeof(setup->fentry_probes));
	array_each(each, ARRAY_IF(setup->uses_fentry, setup->probes->all)) {
		const struct probe *probe = *each;
		const struct function *function = probe->function;
		if (function->site != &kprobe_site || !probe_leads_site(probe) ||
		    !suits_fentry(function) ||
		    bpf_program__set_attach_target(fentry_program(skeleton, slot, false), 0,
						   function->symbol) ||
		    bpf_program__set_attach_target(fentry_program(skeleton, slot, true), 0,
						   function->symbol))
			continue;
		skeleton->bss->fentry_argument_counts[slot] = (uint16_t)function->parameters.count;
		skeleton->bss->fentry_probes[slot] = setup->fentry_probes[slot] = probe->id;
		slot++;
	}
	for (slot = 0; slot < FENTRY_SLOTS; slot++) {
		uint16_t id = setup->fentry_probes[slot];
		site_program_choose(fentry_program(skeleton, slot, false), id);
		site_program_choose(fentry_program(skeleton, slot, true),
				    id && probes_site_sees_return(setup->probes, id));
	}
}

static void configure(struct site_needs needs, struct skeleton *skeleton, struct probe_setup *setup)
{
	site_program_choose(skeleton->progs.on_kprobe, needs.site_count);
	site_program_choose(skeleton->progs.on_kretprobe, needs.sees_returns);
	configure_fentry(skeleton, setup);
}

// The return probe is attached before the entry probe, so that no call is opened whose return would
// be missed. In that order the entry's kprobe also runs first, and sees the real return address.
static int link_site(struct int_array *links, struct skeleton *skeleton,
		     const struct probe_setup *setup, const struct probe *probe)
{
	for (unsigned slot = 0; slot < FENTRY_SLOTS; slot++) {
		if (setup->fentry_probes[slot] == probe->id &&
		    !links_attach_program(links, fentry_program(skeleton, slot, true), NULL) &&
		    !links_attach_program(links, fentry_program(skeleton, slot, false), NULL))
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

static struct ember_error *attach_site(const struct attach_context *context,
				       const struct probe *probe)
{
	TRY(probe_programs_keep_cookie(context->skeleton, probe->function,
				       probe->function->position, probe->id));
	CLEANUP(links_close) struct int_array links = { 0 };
	int result = link_site(&links, context->skeleton, context->setup, probe);
	if (!result)
		attachments_take_links(context->attachments, &links);
	return links_judge(context->probes, probe, result);
}

static uint64_t count_misses(const struct skeleton *skeleton)
{
	uint64_t count = programs_count_misses(skeleton->progs.on_kprobe);
	for (unsigned slot = 0; slot < FENTRY_SLOTS; slot++)
		count += programs_count_misses(fentry_program(skeleton, slot, false)) +
			 programs_count_misses(fentry_program(skeleton, slot, true));
	return count;
}

const struct site_attacher kprobe_attacher = {
	.choose = choose,
	.configure = configure,
	.attach_site = attach_site,
	.count_misses = count_misses,
	.facility = "kprobes, and fentry is missing or refused",
	.refusal = "the kernel does not let it be probed",
};
