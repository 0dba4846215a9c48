#include "capture/perf/branches.h"

#include <linux/perf_event.h>
#include <string.h>

_Static_assert(sizeof(struct perf_branch_entry) == BRANCH_ENTRY_SIZE, "an entry's size is ABI");

uint32_t branches_decode(const void *entries, size_t size, struct branch ret[BRANCH_LIMIT])
{
	uint32_t count = 0;
	for (size_t i = 0; i < BRANCH_LIMIT && (i + 1) * BRANCH_ENTRY_SIZE <= size; i++) {
		struct perf_branch_entry entry;
		memcpy(&entry, (const char *)entries + i * BRANCH_ENTRY_SIZE, sizeof(entry));
		// Slots that the processor has not filled are zero.
		if (entry.from && entry.to)
			ret[count++] = (struct branch){ entry.from, entry.to,
							(uint16_t)entry.cycles, entry.mispred };
	}
	return count;
}
