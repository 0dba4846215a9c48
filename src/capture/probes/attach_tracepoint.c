// Attaches tracepoint: probes, as raw tracepoints. One program serves them all, and since
// Linux 6.10 a cookie tells it which has fired.
//
// Before that, nothing tells it, and a copy for each tracepoint would take the verifier far too
// long. So each gets a stub of a few instructions, which notes its probe's number and jumps to the
// program. An interrupt may hit another tracepoint in between. The numbers are therefore kept as a
// stack, in one word for each CPU: the stub pushes, and the program pops as it ends.
#include <bpf/bpf.h>
#include <errno.h>

#include "base/memory.h"
#include "capture/loader/programs.h"
#include "capture/probes/links.h"
#include "capture/probes/site_attacher.h"

#include "skeleton.h"

// In `tracepoint_programs`. The stubs follow, by the numbers of their probes.
#define MAIN_PROGRAM 0

static void choose(struct site_needs needs, struct probe_setup *setup, struct settings *settings)
{
	(void)needs;
	(void)setup;
	settings->has_tracepoint_cookies =
		libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_get_attach_cookie,
					NULL) == 1;
}

static void configure(struct site_needs needs, struct skeleton *skeleton, struct probe_setup *setup)
{
	bool has_stubs = needs.site_count && !skeleton->rodata->settings.has_tracepoint_cookies;
	site_program_choose(skeleton->progs.on_tracepoint, needs.site_count);
	bpf_map__set_autocreate(skeleton->maps.tracepoint_programs, has_stubs);
	if (has_stubs)
		bpf_map__set_max_entries(skeleton->maps.tracepoint_programs,
					 (uint32_t)setup->probes->all.count + 1);
}

static int load_stub(const struct skeleton *skeleton, uint16_t probe)
{
	enum {
		MOVE = BPF_ALU64 | BPF_MOV,
		LOAD_MAP = BPF_LD | BPF_IMM | BPF_DW, // takes two places
	};
	int running = bpf_map__fd(skeleton->maps.running_tracepoints),
	    programs = bpf_map__fd(skeleton->maps.tracepoint_programs);
	// Each is an operation, its two registers, an offset and a constant.
	// clang-format off
	const struct bpf_insn code[] = {
		{ MOVE | BPF_X, BPF_REG_6, BPF_REG_1, 0, 0 },
		// r0 = bpf_map_lookup_elem(running, &0), or end
		{ BPF_ST | BPF_MEM | BPF_W, BPF_REG_10, 0, -4, 0 },
		{ MOVE | BPF_X, BPF_REG_2, BPF_REG_10, 0, 0 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_2, 0, 0, -4 },
		{ LOAD_MAP, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, running }, { 0 },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_map_lookup_elem },
		{ BPF_JMP | BPF_JEQ, BPF_REG_0, 0, 9, 0 },
		// *r0 = *r0 << PROBE_NUMBER_BITS | probe
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_0, 0, 0 },
		{ BPF_ALU64 | BPF_LSH, BPF_REG_1, 0, 0, PROBE_NUMBER_BITS },
		{ BPF_ALU64 | BPF_OR, BPF_REG_1, 0, 0, probe },
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_0, BPF_REG_1, 0, 0 },
		// bpf_tail_call(context, programs, MAIN_PROGRAM)
		{ MOVE | BPF_X, BPF_REG_1, BPF_REG_6, 0, 0 },
		{ LOAD_MAP, BPF_REG_2, BPF_PSEUDO_MAP_FD, 0, programs }, { 0 },
		{ MOVE, BPF_REG_3, 0, 0, MAIN_PROGRAM },
		{ BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_tail_call },
		{ MOVE, BPF_REG_0, 0, 0, 0 },
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 },
	};
	// clang-format on
	return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "tracepoint_stub", "Dual MIT/GPL", code,
			     COUNT_OF(code), NULL);
}

static int keep_program(const struct skeleton *skeleton, uint32_t index, int program)
{
	return bpf_map_update_elem(bpf_map__fd(skeleton->maps.tracepoint_programs), &index,
				   &program, BPF_ANY);
}

static struct ember_error *attach_all(const struct attach_context *context)
{
	const struct skeleton *skeleton = context->skeleton;
	if (bpf_map__autocreate(skeleton->maps.tracepoint_programs) &&
	    keep_program(skeleton, MAIN_PROGRAM, bpf_program__fd(skeleton->progs.on_tracepoint)) <
		    0)
		return error_errno("cannot prepare for tracepoints");
	return NULL;
}

static int link_site(const struct skeleton *skeleton, const struct probe *probe)
{
	const char *name = probe->function->symbol;
	if (skeleton->rodata->settings.has_tracepoint_cookies)
		return link_tracepoint(bpf_program__fd(skeleton->progs.on_tracepoint), name,
				       probe->id);
	CLEANUP(close_fd) int stub = load_stub(skeleton, probe->id);
	return stub < 0 ? stub : keep_program(skeleton, probe->id, stub) ?: link_tracepoint(stub, name, 0);
}

static struct ember_error *attach_site(const struct attach_context *context,
				       const struct probe *probe)
{
	int link = link_site(context->skeleton, probe);
	if (link >= 0)
		attachments_take_quick_link(context->attachments, link);
	return links_judge(context->probes, probe, link < 0 ? link : 0);
}

// The kernel counts a miss for the program that is attached, which may be a stub.
static uint64_t count_misses(const struct skeleton *skeleton)
{
	const struct bpf_map *stubs = skeleton->maps.tracepoint_programs;
	uint64_t count = programs_count_misses(skeleton->progs.on_tracepoint);
	for (uint32_t id, probe = 1; probe < bpf_map__max_entries(stubs); probe++) {
		CLEANUP(close_fd)
		int stub = bpf_map_lookup_elem(bpf_map__fd(stubs), &probe, &id)
				   ? -1
				   : bpf_prog_get_fd_by_id(id);
		struct bpf_prog_info info = { 0 };
		if (stub >= 0 &&
		    bpf_obj_get_info_by_fd(stub, &info, &(uint32_t){ sizeof(info) }) == 0)
			count += info.recursion_misses;
	}
	return count;
}

const struct site_attacher tracepoint_attacher = {
	.choose = choose,
	.configure = configure,
	.attach_all = attach_all,
	.attach_site = attach_site,
	.count_misses = count_misses,
	.facility = "raw tracepoints",
	.refusal = "the kernel describes it, but does not have it",
};
