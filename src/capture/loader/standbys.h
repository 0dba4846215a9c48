// Loads and attaches the standbys of bpf/standby.h, and counts what they may have missed too.
//
// The kernel only counts how often it skips each program, for any task. To lose an event, it must
// skip both the program and its standby. So in a stretch of time, the smaller of their two counts
// bounds the loss. Short stretches keep that bound close, but see docs/limits.md for what they
// hide.
#pragma once

#include "base/array.h"
#include "bpf/standby_kinds.h"
#include "model/counters.h"

struct skeleton;

// Whether this kernel needs standbys.
bool standbys_are_needed(void);

// Chooses to load the standbys of the programs that are chosen already.
void standbys_configure(struct skeleton *skeleton);

// Attaches a standby, if it is loaded, once its program is attached. Close its link before the
// program's. Keeps the link, and returns, as links_keep() does.
int standby_attach(struct int_array *links, const struct skeleton *skeleton, enum standby standby);

struct standby_misses {
	struct {
		uint64_t of_program, of_standby; // the kernel's counts, when they were last read
		uint64_t of_both;
	} each[STANDBY_COUNT];
};

// Ends a stretch of time, for the standbys from `first` on.
void standby_misses_update(struct standby_misses *misses, const struct skeleton *skeleton,
			   enum standby first);

// Adds them to the counters that bpf/standby_kinds.h names.
void standby_misses_add(const struct standby_misses *misses, struct cpu_counters *counters);
