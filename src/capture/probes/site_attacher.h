// The capture's half of one kind of probe site: which BPF programs it needs, and how they are
// attached. Each kind has a file attach_NAME.c in this folder. The other half, which makes plans
// from specs, is probe/sites/site.h.
#pragma once

#include "capture/probes/attachments.h"

struct bpf_program;

// What the probes of one kind ask for.
struct site_needs {
	unsigned site_count; // 0 if there is no such probe
	bool sees_returns;
};

struct attach_context {
	struct skeleton *skeleton;
	const struct probe_setup *setup;
	const struct uprobe_reach *reach;
	struct probes *probes;
	struct attachments *attachments; // keeps what is attached
};

// The operations are in the order that they are called. All but `configure` may be NULL.
struct site_attacher {
	// Finds out what the kernel offers. Only called if there are probes of this kind.
	void (*choose)(struct site_needs needs, struct probe_setup *setup,
		       struct settings *settings);
	// Says which of the kind's programs are loaded: none, if it has no probes.
	void (*configure)(struct site_needs needs, struct skeleton *skeleton,
			  struct probe_setup *setup);

	// Attaches programs that serve all the kind's sites at once.
	struct ember_error *(*attach_all)(const struct attach_context *context);
	// Attaches one site, given the first probe there.
	struct ember_error *(*attach_site)(const struct attach_context *context,
					   const struct probe *probe);

	// How many calls the kernel did not run the programs for, since they were already running.
	// A return that is missed leaves its call open, and is counted there.
	uint64_t (*count_misses)(const struct skeleton *skeleton);

	// For links_judge(). The first completes "this kernel has no …", and the second says why
	// the kernel might refuse one site.
	const char *facility, *refusal;
};

#define X(constant, name, traits) extern const struct site_attacher name##_attacher;
SITE_KINDS(X)
#undef X

extern const struct site_attacher *const all_attachers[SITE_KIND_COUNT];

static inline const struct site_attacher *attacher_of(const struct probe *probe)
{
	return all_attachers[probe->function->site->kind];
}

// `probes` may be NULL.
struct site_needs site_needs_find(const struct probes *probes, enum site_kind kind);

// For `configure`. libbpf never attaches these programs by itself.
void site_program_choose(struct bpf_program *program, bool is_loaded);

// The operations of uprobes, for every kind that puts breakpoints in a file.
void breakpoints_choose(struct site_needs needs, struct probe_setup *setup,
			struct settings *settings);
void breakpoints_configure(struct bpf_program *program, struct site_needs needs,
			   const struct skeleton *skeleton, const struct probe_setup *setup);
struct ember_error *breakpoints_attach(const struct attach_context *context,
				       const struct probe *probe);
