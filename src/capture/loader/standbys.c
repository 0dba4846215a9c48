#include "capture/loader/standbys.h"

#include <bpf/bpf.h>
#include <sys/utsname.h>

#include "capture/loader/programs.h"
#include "capture/probes/links.h"

#include "skeleton.h"

// The first version of Linux in which a tracepoint's program can be preempted.
#define PREEMPTING_VERSION 7

struct pair {
	struct bpf_program *program, *standby;
	const char *tracepoint;
};

static struct pair pair_of(const struct skeleton *skeleton, enum standby standby)
{
	const struct pair pairs[] = {
#define X(constant, program, tracepoint, counter) \
	{ skeleton->progs.program, skeleton->progs.program##_standby, tracepoint },
		STANDBYS(X)
#undef X
	};
	return pairs[standby];
}

bool standbys_are_needed(void)
{
	struct utsname system;
	uname(&system);
	return strtol(system.release, NULL, 10) >= PREEMPTING_VERSION;
}

void standbys_configure(struct skeleton *skeleton)
{
	for (enum standby each = 0; each < STANDBY_COUNT; each++) {
		struct pair pair = pair_of(skeleton, each);
		bpf_program__set_autoload(pair.standby,
					  skeleton->rodata->settings.has_standbys &&
						  bpf_program__autoload(pair.program));
	}
}

int standby_attach(struct int_array *links, const struct skeleton *skeleton, enum standby standby)
{
	struct pair pair = pair_of(skeleton, standby);
	if (!bpf_program__autoload(pair.standby))
		return 0;
	int targets = bpf_map__fd(skeleton->maps.standby_targets);
	return bpf_map_update_elem(targets, &(uint32_t){ standby },
				   &(int){ bpf_program__fd(pair.program) }, BPF_ANY)
		       ?: links_attach_program(links, pair.standby, pair.tracepoint);
}

static uint64_t take_new_misses(const struct bpf_program *program, uint64_t *known)
{
	uint64_t before = *known, now = programs_count_misses(program);
	*known = now > before ? now : before;
	return *known - before;
}

void standby_misses_update(struct standby_misses *misses, const struct skeleton *skeleton,
			   enum standby first)
{
	for (enum standby each = first; each < STANDBY_COUNT; each++) {
		struct pair pair = pair_of(skeleton, each);
		if (!bpf_program__autoload(pair.program))
			continue;
		__auto_type known = &misses->each[each];
		uint64_t of_program = take_new_misses(pair.program, &known->of_program);
		uint64_t of_standby = bpf_program__autoload(pair.standby)
					      ? take_new_misses(pair.standby, &known->of_standby)
					      : of_program;
		known->of_both += of_program < of_standby ? of_program : of_standby;
	}
}

void standby_misses_add(const struct standby_misses *misses, struct cpu_counters *counters)
{
#define X(constant, program, tracepoint, counter) \
	counters->value[counter] += misses->each[constant].of_both;
	STANDBYS(X)
#undef X
}
