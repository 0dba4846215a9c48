// Fits the BPF programs of probes to the specs and to this kernel. Before loading, it has each kind
// of site choose its programs, so that the verifier spends no time on the rest, and sizes their
// maps. After loading, it copies the plans into those maps. Attaching comes later, in
// capture/probes/.
#pragma once

#include "probe/probes.h"

struct skeleton;

// How the probes will be attached on this kernel.
struct probe_setup {
	const struct probes *probes; // NULL without any
	bool is_bound; // uprobes go only into chosen processes
	bool uses_fentry; // where it can
	bool uses_uprobe_multi; // one link for many places in a file; since Linux 6.6
	// Set by probe_programs_configure(): the first probe of each slot, or 0.
	uint16_t fentry_probes[FENTRY_SLOTS];
};

// Finds out what the kernel offers.
struct probe_setup probe_setup_choose(const struct probes *probes, bool is_bound,
				      unsigned cpu_count, struct settings *settings);

// Before and after loading.
void probe_programs_configure(struct skeleton *skeleton, struct probe_setup *setup);
struct ember_error *probe_programs_fill(struct skeleton *skeleton, const struct probes *probes);

// Call this before attaching at `position`, a kernel address or an offset in the function's file.
// On a kernel without BPF cookies, it stores the cookie in a map where the program can look it up.
struct ember_error *probe_programs_keep_cookie(struct skeleton *skeleton,
					       const struct function *function, uint64_t position,
					       uint32_t cookie);

// How many calls the kernel did not run a probe's program for.
uint64_t probe_programs_count_misses(const struct skeleton *skeleton);
