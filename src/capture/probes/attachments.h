// Puts all of a capture's probes in place, once their programs are loaded, and owns the links that
// keep them there. How each kind is attached is up to its table in site_attacher.h.
//
// Destroying it detaches everything. So does a crash, since a link is only a descriptor.
#pragma once

#include "base/array.h"
#include "capture/probes/uprobes.h"

struct attachments;

// Before anything is loaded: fails if a probe asks for branch records and the machine has none.
struct ember_error *attachments_create(struct probes *probes, size_t cpu_count,
				       struct attachments **ret);
void attachments_destroy(struct attachments *attachments);

struct ember_error *attachments_attach(struct attachments *attachments, struct skeleton *skeleton,
				       const struct probe_setup *setup,
				       const struct uprobe_reach *reach);

// For the attachers, to hand over ownership of what they have attached. attachments_take_links()
// empties `links`.
void attachments_take_links(struct attachments *attachments, struct int_array *links);
// For one that the kernel closes without waiting.
void attachments_take_quick_link(struct attachments *attachments, int link);
void attachments_take_file(struct attachments *attachments, const struct user_file *file,
			   struct uprobes *uprobes);
bool attachments_have_file(struct attachments *attachments, const struct user_file *file);

// Takes the uprobes out of files that are about to be rewritten, and returns how many those are.
// Also lets go of deleted files that nothing uses any more, which loses no call.
unsigned attachments_give_way(struct attachments *attachments);

// Call this once, at the end. It adds a notice for each probed file that no process in scope ever
// mapped, and returns how many those are.
unsigned attachments_tell_of_unmapped(struct attachments *attachments);
