#include "capture/loader/probe_programs.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/memory.h"
#include "capture/loader/feature_tests.h"
#include "capture/probes/links.h"
#include "probe/user_file.h"

#include "skeleton.h"

// Lanes for the whole machine. A few CPUs may have many threads each, all preempted in a probe.
#define LANE_BUDGET 256
#define LANE_MINIMUM 6

// Which programs the probes need.
struct needs {
	bool entries[SITE_GO + 1], returns[SITE_GO + 1];
	unsigned kernel_sites, breakpoints;
};

static struct needs find_needs(const struct probes *probes)
{
	struct needs needs = { 0 };
	array_each(each, probes ? probes->all : NULL) {
		const struct probe *probe = *each;
		needs.entries[probe->plan.kind] = true;
		needs.returns[probe->plan.kind] |= probe->plan.sees_return;
		const struct function *function = probe->function;
		needs.breakpoints += 1 + arrlenu(function->returns) +
				     arrlenu(function->return_sites) +
				     arrlenu(function->loop_jumps) + arrlenu(function->loop_exits);
		needs.kernel_sites += probe->plan.kind == SITE_KERNEL && probe_leads_site(probe);
	}
	return needs;
}

struct probe_setup probe_setup_choose(const struct probes *probes, bool is_bound,
				      unsigned cpu_count, struct settings *settings)
{
	settings->lane_count = first_probe_lane(settings->with_waits);
	if (!probes)
		return (struct probe_setup){ 0 };

	struct needs needs = find_needs(probes);
	bool has_uprobes = needs.entries[SITE_USER] || needs.entries[SITE_GO];
	unsigned lanes = LANE_BUDGET / cpu_count, least = LANE_MINIMUM + settings->lane_count - 1;
	settings->lane_count = lanes > LANE_LIMIT ? LANE_LIMIT : lanes < least ? least : lanes;
	settings->own_pid = (uint32_t)getpid();
	settings->has_cookies = (has_uprobes || needs.kernel_sites) && !feature_test_cookies();
	settings->may_sleep = has_uprobes && !feature_test_sleeping_uprobe();
	settings->probes_take_stacks = probes->take_stacks;
	settings->probes_take_branches = probes->take_branches;
	settings->probes_match_strings = probes->tables.patterns;
	settings->probes_are_summed = probes->is_summed;
	// Each fentry function needs programs of its own, so many are quicker as kprobes.
	return (struct probe_setup){
		.probes = probes,
		.uses_fentry = needs.kernel_sites && needs.kernel_sites <= FENTRY_SLOTS,
		.uses_uprobe_multi = has_uprobes && !feature_test_uprobe_multi(is_bound)
	};
}

struct bpf_program *probe_programs_fentry(const struct skeleton *skeleton, unsigned slot,
					  bool is_exit)
{
	OWNED(free) char *name = string_format("on_%s_%u", is_exit ? "fexit" : "fentry", slot);
	return bpf_object__find_program_by_name(skeleton->obj, name);
}

static void choose(struct bpf_program *program, bool is_loaded)
{
	bpf_program__set_autoload(program, is_loaded);
	bpf_program__set_autoattach(program, false);
}

// The program reads its arguments as if each had one register.
static bool suits_fentry(const struct function *function)
{
	bool suits =
		function->is_typed && !function->is_variadic &&
		arrlen(function->parameters) <= FENTRY_ARGUMENTS &&
		!strchr(function->symbol, '.') &&
		(function->result.type->kind == TYPE_OPAQUE || type_is_word(function->result.type));
	array_each(parameter, function->parameters)
		suits &= type_is_word(parameter->type);
	return suits;
}

static void configure_fentry(struct skeleton *skeleton, struct probe_setup *setup)
{
	unsigned slot = 0;
	memset(setup->fentry_probes, 0, sizeof(setup->fentry_probes));
	array_each(each, setup->uses_fentry ? setup->probes->all : NULL) {
		const struct probe *probe = *each;
		const struct function *function = probe->function;
		if (function->kind != SITE_KERNEL || !probe_leads_site(probe) ||
		    !suits_fentry(function) ||
		    bpf_program__set_attach_target(probe_programs_fentry(skeleton, slot, false), 0,
						   function->symbol) ||
		    bpf_program__set_attach_target(probe_programs_fentry(skeleton, slot, true), 0,
						   function->symbol))
			continue;
		skeleton->bss->fentry_argument_counts[slot] =
			(uint16_t)arrlen(function->parameters);
		skeleton->bss->fentry_probes[slot] = setup->fentry_probes[slot] = probe->id;
		slot++;
	}
	for (slot = 0; slot < FENTRY_SLOTS; slot++) {
		uint16_t id = setup->fentry_probes[slot];
		choose(probe_programs_fentry(skeleton, slot, false), id);
		choose(probe_programs_fentry(skeleton, slot, true),
		       id && probes_site_sees_return(setup->probes, id));
	}
}

void probe_programs_configure(struct skeleton *skeleton, struct probe_setup *setup)
{
	const struct probes *probes = setup->probes;
	struct needs needs = find_needs(probes);
	choose(skeleton->progs.on_syscall_entry, needs.entries[SITE_SYSCALL]);
	choose(skeleton->progs.on_syscall_return, needs.returns[SITE_SYSCALL]);
	choose(skeleton->progs.on_kprobe, needs.entries[SITE_KERNEL]);
	choose(skeleton->progs.on_kretprobe, needs.returns[SITE_KERNEL]);
	configure_fentry(skeleton, setup);
	choose(skeleton->progs.on_uprobe, needs.entries[SITE_USER] || needs.entries[SITE_GO]);
	if (setup->uses_uprobe_multi)
		bpf_program__set_expected_attach_type(skeleton->progs.on_uprobe,
						      ATTACH_UPROBE_MULTI);
	if (skeleton->rodata->settings.may_sleep)
		bpf_program__set_flags(skeleton->progs.on_uprobe, BPF_F_SLEEPABLE);
	if (!probes)
		return;

	__auto_type maps = &skeleton->maps;
	uint32_t lanes = skeleton->rodata->settings.lane_count,
		 slots = (uint32_t)arrlen(probes->all) + 1;
	bpf_map__set_max_entries(maps->tracer_scratch, lanes);
	bpf_map__set_max_entries(maps->plans, slots);
	bpf_map__set_max_entries(maps->sites,
				 skeleton->rodata->settings.has_cookies ? 1 : needs.breakpoints);
	bpf_map__set_max_entries(maps->summaries, probes->is_summed ? slots : 1);
	bpf_map__set_max_entries(maps->steps, (uint32_t)arrlen(probes->tables.steps) + 1);
	bpf_map__set_max_entries(maps->patterns, (uint32_t)arrlen(probes->tables.patterns) + 1);
	if (memchr(needs.returns, true, sizeof(needs.returns)))
		bpf_map__set_max_entries(maps->open_calls, CALL_CHUNK_COUNT);
}

static bool put(const struct bpf_map *map, uint32_t index, const void *value)
{
	return bpf_map_update_elem(bpf_map__fd(map), &index, value, BPF_ANY) == 0;
}

struct ember_error *probe_programs_keep_cookie(struct skeleton *skeleton,
					       const struct function *function, uint64_t position,
					       uint32_t cookie)
{
	struct site_key key = { position, function->file ? function->file->object->size : 0 };
	if (skeleton->rodata->settings.has_cookies)
		return NULL;
	if (!position)
		return error_new(
			EPERM,
			"before Linux 5.15, %s needs the addresses in /proc/kallsyms; set kernel.kptr_restrict below 2",
			function->name);
	if (bpf_map_update_elem(bpf_map__fd(skeleton->maps.sites), &key, &cookie, BPF_NOEXIST) < 0)
		return error_new(
			EEXIST,
			"before Linux 5.15, %s cannot be told from another probe, such as one in a copy of its file; leave one out",
			function->name);
	return NULL;
}

struct ember_error *probe_programs_fill(struct skeleton *skeleton, const struct probes *probes)
{
	bool is_filled = true;
	for (uint32_t i = 0; i < arrlenu(probes->tables.steps); i++)
		is_filled &= put(skeleton->maps.steps, i, &probes->tables.steps[i]);
	for (uint32_t i = 0; i < arrlenu(probes->tables.patterns); i++)
		is_filled &= put(skeleton->maps.patterns, i, &probes->tables.patterns[i]);
	array_each(probe, probes->all) {
		is_filled &= put(skeleton->maps.plans, (*probe)->id, &(*probe)->plan);
		if (probe_leads_site(*probe) && (*probe)->plan.kind == SITE_SYSCALL)
			skeleton->bss->syscall_probes[(*probe)->function->position] = (*probe)->id;
	}
	return is_filled ? NULL : error_errno("cannot give the kernel the plans of the probes");
}
