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

static bool is_in_kernel(uint64_t address)
{
	return (int64_t)address < 0;
}

// A jump may pass over the first few instructions.
static bool enters(const struct branch *branch, uint64_t start)
{
	enum {
		PROLOGUE_SIZE = 32
	};
	return start && branch->to - start < PROLOGUE_SIZE;
}

// How many of the latest branches were taken by a probe in the kernel.
static uint32_t count_own(const struct branch *branches, uint32_t count,
			  const struct branch_filter *filter)
{
	// Between the call of a probed function and that of our program is the kernel's way to us.
	for (uint32_t i = 0; i < count; i++)
		if (filter->function && branches[i].to == filter->function)
			return i;
	for (uint32_t i = 0; i < count; i++)
		array_each(start, filter->programs)
			if (enters(&branches[i], *start))
				return i + 1;
	return 0;
}

uint32_t branches_drop_own(struct branch *branches, uint32_t count,
			   const struct branch_filter *filter)
{
	uint32_t kept = 0;
	for (uint32_t i = filter->is_in_user_code ? 0 : count_own(branches, count, filter);
	     i < count; i++)
		if (!filter->is_in_user_code ||
		    !(is_in_kernel(branches[i].from) || is_in_kernel(branches[i].to)))
			branches[kept++] = branches[i];
	return kept;
}
