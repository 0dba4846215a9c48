// All the uprobes in one file: the entries and returns of its probed functions, and the sites of
// its USDT probes. Each of those two sets goes in by one uprobe_multi link where the kernel has
// them, and otherwise by a perf event for each breakpoint.
//
// The kernel ties a uprobe to an inode and an offset, whatever the file comes to hold. So a lease
// is taken on the file, which makes a writer wait until the uprobes are out.
#pragma once

#include "base/array.h"
#include "capture/loader/probe_programs.h"
#include "capture/probes/file_users.h"

struct uprobes;

// Which processes get breakpoints, and which are traced.
struct uprobe_reach {
	struct pid_array pids; // empty for every process that maps the file
	struct scope_test scope;
	bool has_begun; // the scope is of processes that were already running
};

// Attaches the probes of `file`, with a notice if that slows processes outside the scope.
struct ember_error *uprobes_attach(struct skeleton *skeleton, const struct probe_setup *setup,
				   struct probes *probes, const struct user_file *file,
				   const struct uprobe_reach *reach, struct uprobes **ret);
// Also closes the file, which is needed no longer.
void uprobes_destroy(struct uprobes *uprobes);

// Whether it is known that no process in scope has had the file mapped since it was probed.
bool uprobes_were_never_mapped(const struct uprobes *uprobes);

// Whether the file has been deleted, and only we and our breakpoints keep its space from being
// freed.
bool uprobes_are_abandoned(struct uprobes *uprobes);

// Whether someone waits to write to the file. The kernel would put the breakpoints into the new
// code at the old offsets, so they must go first.
bool uprobes_are_in_the_way(const struct uprobes *uprobes);
