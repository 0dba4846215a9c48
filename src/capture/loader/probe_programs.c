#include "capture/loader/probe_programs.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/memory.h"
#include "capture/probes/site_attacher.h"
#include "probe/sites/user_file.h"

#include "skeleton.h"

// The number of lanes to divide among all CPUs. A machine with few CPUs gets more on each, since
// many threads may be preempted inside a probe on one CPU.
#define LANE_BUDGET 256
#define LANE_MINIMUM 6

struct probe_setup probe_setup_choose(const struct probes *probes, bool is_bound,
				      unsigned cpu_count, struct settings *settings)
{
	settings->lane_count = first_probe_lane(settings->with_waits);
	if (!probes)
		return (struct probe_setup){ 0 };

	unsigned lanes = LANE_BUDGET / cpu_count, least = LANE_MINIMUM + settings->lane_count - 1;
	settings->lane_count = lanes > LANE_LIMIT ? LANE_LIMIT : lanes < least ? least : lanes;
	settings->own_pid = (uint32_t)getpid();
	settings->probes_take_stacks = probes->take_stacks;
	settings->probes_take_branches = probes->take_branches;
	settings->probes_match_strings = probes->tables.patterns.count > 0;
	array_each(step, probes->tables.steps) {
		settings->probes_read_paths |= step->kind == STEP_PATH;
		settings->probes_read_addresses |= step->kind == STEP_ADDRESS;
	}
	settings->probes_are_summed = probes->is_summed;
	settings->probes_time_spans = probes->time_spans;
	if (probes->totals) {
		settings->probes_are_keyed = true;
		settings->key_parts = (uint8_t)probes->totals->key_parts;
		// Only a sandbox would refuse.
		if (getrandom(settings->key_seed, sizeof(settings->key_seed), GRND_INSECURE) < 0)
			settings->key_seed[0] = (uint64_t)monotonic_ns();
	}

	struct probe_setup setup = { .probes = probes, .is_bound = is_bound };
	for (enum site_kind kind = 0; kind < SITE_KIND_COUNT; kind++) {
		struct site_needs needs = site_needs_find(probes, kind);
		if (needs.site_count && all_attachers[kind]->choose)
			all_attachers[kind]->choose(needs, &setup, settings);
	}
	return setup;
}

// At most how many places will be probed.
static uint32_t count_places(const struct probes *probes)
{
	// Each file may have one in its start-up code.
	size_t count = probes->finder->files.count;
	array_each(probe, probes->all) {
		const struct function *function = (*probe)->function;
		count += 1 + function->returns.count + function->return_sites.count +
			 function->loop_jumps.count + function->loop_exits.count +
			 function->marks.count;
	}
	return (uint32_t)count;
}

void probe_programs_configure(struct skeleton *skeleton, struct probe_setup *setup)
{
	const struct probes *probes = setup->probes;
	bool sees_returns = false;
	for (enum site_kind kind = 0; kind < SITE_KIND_COUNT; kind++) {
		struct site_needs needs = site_needs_find(probes, kind);
		all_attachers[kind]->configure(needs, skeleton, setup);
		sees_returns |= needs.sees_returns;
	}
	if (!probes)
		return;

	__auto_type maps = &skeleton->maps;
	uint32_t lanes = skeleton->rodata->settings.lane_count,
		 slots = (uint32_t)probes->all.count + 1;
	bpf_map__set_max_entries(maps->tracer_scratch, lanes);
	bpf_map__set_max_entries(maps->plans, slots);
	bpf_map__set_max_entries(maps->sites,
				 skeleton->rodata->settings.has_cookies ? 1 : count_places(probes));
	bpf_map__set_max_entries(maps->summaries, probes->is_summed ? slots : 1);
	bpf_map__set_max_entries(maps->steps, (uint32_t)probes->tables.steps.count + 1);
	bpf_map__set_max_entries(maps->patterns, (uint32_t)probes->tables.patterns.count + 1);
	if (probes->totals)
		bpf_map__set_max_entries(maps->totals, probes->totals->key_limit);
	if (probes->totals && probes->take_stacks)
		bpf_map__set_max_entries(maps->shared_stacks, probes->totals->key_limit);
	if (sees_returns || probes->time_spans)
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
	for (uint32_t i = 0; i < probes->tables.steps.count; i++)
		is_filled &= put(skeleton->maps.steps, i, &probes->tables.steps.items[i]);
	for (uint32_t i = 0; i < probes->tables.patterns.count; i++)
		is_filled &= put(skeleton->maps.patterns, i, &probes->tables.patterns.items[i]);
	array_each(probe, probes->all)
		is_filled &= put(skeleton->maps.plans, (*probe)->id, &(*probe)->plan);
	return is_filled ? NULL : error_errno("cannot give the kernel the plans of the probes");
}

uint64_t probe_programs_count_misses(const struct skeleton *skeleton)
{
	uint64_t count = 0;
	for (size_t kind = 0; kind < SITE_KIND_COUNT; kind++)
		if (all_attachers[kind]->count_misses)
			count += all_attachers[kind]->count_misses(skeleton);
	return count;
}
