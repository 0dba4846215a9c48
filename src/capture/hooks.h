// Attaches the probes, each in the best way that the kernel offers.
#pragma once

#include "capture/uprobes.h"

struct hooks;

// Before anything is loaded: fails if a probe asks for branch records and the machine has none.
struct ember_error *hooks_create(struct probes *probes, size_t cpu_count, struct hooks **ret);
void hooks_destroy(struct hooks *hooks);

struct ember_error *hooks_attach(struct hooks *hooks, struct skeleton *skeleton,
				 const struct probe_setup *setup, const struct uprobe_reach *reach);

// Takes the uprobes out of files that are about to be rewritten, and returns how many those are.
// Also lets go of deleted files that nothing uses any more, which loses no call.
unsigned hooks_give_way(struct hooks *hooks);
