// Attaches uprobe: probes. One program serves every breakpoint, and the breakpoint's cookie gives
// its roles, such as entry or return. All the breakpoints of a file are attached together; see
// uprobes.h.
#include "capture/loader/feature_tests.h"
#include "capture/probes/links.h"
#include "capture/probes/site_attacher.h"

#include "skeleton.h"

void breakpoints_choose(struct site_needs needs, struct probe_setup *setup,
			struct settings *settings)
{
	(void)needs;
	settings->has_cookies = settings->has_cookies || !feature_test_cookies();
	settings->may_sleep = !feature_test_sleeping_uprobe();
	setup->uses_uprobe_multi = !feature_test_uprobe_multi(setup->is_bound);
}

void breakpoints_configure(struct bpf_program *program, struct site_needs needs,
			   const struct skeleton *skeleton, const struct probe_setup *setup)
{
	site_program_choose(program, needs.site_count);
	if (setup->uses_uprobe_multi)
		bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
	if (skeleton->rodata->settings.may_sleep)
		bpf_program__set_flags(program, BPF_F_SLEEPABLE);
}

static void choose(struct site_needs needs, struct probe_setup *setup, struct settings *settings)
{
	breakpoints_choose(needs, setup, settings);
	settings->uprobes_see_returns = needs.sees_returns;
}

static void configure(struct site_needs needs, struct skeleton *skeleton, struct probe_setup *setup)
{
	breakpoints_configure(skeleton->progs.on_uprobe, needs, skeleton, setup);
}

struct ember_error *breakpoints_attach(const struct attach_context *context,
				       const struct probe *probe)
{
	const struct user_file *file = probe->function->file;
	if (attachments_have_file(context->attachments, file))
		return NULL;
	struct uprobes *uprobes;
	TRY(uprobes_attach(context->skeleton, context->setup, context->probes, file, context->reach,
			   &uprobes));
	attachments_take_file(context->attachments, file, uprobes);
	return NULL;
}

const struct site_attacher uprobe_attacher = {
	.choose = choose,
	.configure = configure,
	.attach_site = breakpoints_attach,
	.facility = "uprobes",
	.refusal = "the kernel cannot probe one of its instructions",
};
