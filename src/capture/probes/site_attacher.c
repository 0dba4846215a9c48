#include "capture/probes/site_attacher.h"

#include <bpf/libbpf.h>

#include "base/memory.h"

const struct site_attacher *const all_attachers[SITE_KIND_COUNT] = {
#define X(constant, name, traits) [constant] = &name##_attacher,
	SITE_KINDS(X)
#undef X
};

struct site_needs site_needs_find(const struct probes *probes, enum site_kind kind)
{
	struct site_needs needs = { 0 };
	array_each(probe, ARRAY_IF(probes, probes->all)) {
		if ((*probe)->function->site->kind != kind)
			continue;
		needs.site_count += probe_leads_site(*probe);
		needs.sees_returns |= (*probe)->plan.sees_return;
	}
	return needs;
}

void site_program_choose(struct bpf_program *program, bool is_loaded)
{
	bpf_program__set_autoload(program, is_loaded);
	bpf_program__set_autoattach(program, false);
}
