// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Follows how much memory each process has.
//
// A process's memory grows only while it runs, so it is read at each sample. It is also read after
// an exec, and after the system calls that give memory back, since the process may then sleep.
#include "bpf/scope.h"

// Positions in the kernel's `rss_stat`.
#define MM_FILEPAGES 0
#define MM_ANONPAGES 1
#define MM_SHMEMPAGES 3

// A change is reported once it is this large, and also this part of the whole.
#define LEAST_CHANGE (256 * 1024)
#define LEAST_PART 64

// CPUs add to these counts in batches, so a small one may be below zero.
#define RESIDENT_PAGES(mm, kind)                                                             \
	({                                                                                   \
		struct mm_struct___6_1 *older = (void *)(mm);                                \
		int64_t pages = bpf_core_field_exists(older->rss_stat)                       \
					? BPF_CORE_READ(older, rss_stat.count[kind].counter) \
				: bpf_core_field_exists((mm)->rss_stat[kind].count)          \
					? BPF_CORE_READ(mm, rss_stat[kind].count)            \
					: 0;                                                 \
		pages > 0 ? pages : 0;                                                       \
	})

__noinline int memory_note(void)
{
	struct task_struct *task = current_task();
	struct task_state *state = scope_lookup(task);
	if (!state || state->awaits_exec)
		return 0;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct task_state *leader = state->who.tid == state->who.pid
					    ? state
					    : scope_lookup(BPF_CORE_READ(task, group_leader));
	if (!mm || !leader)
		return 0;

	struct memory_record record;
	record.anonymous_pages = RESIDENT_PAGES(mm, MM_ANONPAGES);
	record.anonymous_pages += RESIDENT_PAGES(mm, MM_SHMEMPAGES);
	record.file_pages = RESIDENT_PAGES(mm, MM_FILEPAGES);
	uint32_t now = record.anonymous_pages + record.file_pages, last = leader->resident_pages;
	uint32_t change = now > last ? now - last : last - now;
	if (change < LEAST_CHANGE >> settings.page_shift || change < last / LEAST_PART)
		return 0;

	// If the ring is too full, the next reading makes up for this one.
	header_init(&record.header, RECORD_MEMORY, &state->who);
	if (ring_has_room_for_bulk() && ring_send(&record, sizeof(record), false))
		leader->resident_pages = now;
	return 0;
}
