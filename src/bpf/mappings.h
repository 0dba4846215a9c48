// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Gathers the mappings that a sample's addresses lie in, and sends them ahead of it: see
// file_records.h. The walk adds the mapping of each frame, and mappings_note() that of any other
// address. mappings_finish() then describes new files and sends the list.
#pragma once

#include "bpf/stack.h"

// Words outside this range cannot point to code, and are not looked up.
#define LOWEST_CODE_ADDRESS 4096
#define HIGHEST_CODE_ADDRESS (1ULL << 48)
// How often one sample may search the tree of mappings, apart from its walk.
#define SEARCH_LIMIT 8192

// Sends what has been gathered so far.
static __always_inline void mappings_flush(struct walk *walk, bool is_urgent)
{
	struct gathered_mappings *gathered = &walk->gathered;
	uint64_t count = gathered->count;
	OPAQUE(count);
	if (!count || count > RANGES_IN_RECORD)
		return;
	gathered->count = 0;
	if (walk_is_rehearsal(walk))
		return;
	gathered->record.header = walk->record.sample.header;
	gathered->record.header.type = RECORD_MAPPINGS;
	if (!ring_send(&gathered->record,
		       offsetof(struct mappings_record, ranges) + count * sizeof(struct code_range),
		       is_urgent))
		gathered->has_gap = true;
}

// Adds a mapping whose file, if it has one, has been described.
static __always_inline void mappings_add(struct walk *walk, const struct code_range *range)
{
	struct gathered_mappings *gathered = &walk->gathered;
	if (gathered->count >= RANGES_IN_RECORD)
		mappings_flush(walk, false);
	gathered->record.ranges[gathered->count++ % RANGES_IN_RECORD] = *range;
	gathered->has_generated_code |= range->file == FILE_ID_NONE;
}

static __always_inline bool may_point_into_code(uint64_t word)
{
	return (word & ~settings.signature_bits) - LOWEST_CODE_ADDRESS <
	       HIGHEST_CODE_ADDRESS - LOWEST_CODE_ADDRESS;
}

// Adds the mapping that has just been found, now or once its file has been described.
__noinline int mappings_keep_found(uint32_t lane)
{
	struct walk *walk = walk_get(lane);
	if (!walk)
		return 0;
	struct gathered_mappings *gathered = &walk->gathered;
	if (file_is_described(gathered->found.range.file)) {
		mappings_add(walk, &gathered->found.range);
		return 0;
	}
	for (uint32_t i = 0; i < NEW_MAPPING_LIMIT; i++) {
		if (i == gathered->new_count) {
			gathered->new[i] = gathered->found;
			gathered->new_count++;
			return 0;
		}
		if (gathered->new[i].vma == gathered->found.vma)
			return 0;
	}
	gathered->is_overwhelmed = true;
	return 0;
}

__noinline int mappings_note(uint32_t lane, uint64_t address)
{
	address &= ~settings.signature_bits;
	struct walk *walk = walk_get(lane);
	if (!may_point_into_code(address) || !walk)
		return 0;

	// Most words of a stack point into the same few mappings.
	struct gathered_mappings *gathered = &walk->gathered;
	struct searched_range *known = &gathered->searched[(address >> 16) % SEARCHED_RANGE_SLOTS];
	if (known->time_ns == walk->record.sample.header.time_ns && address >= known->start &&
	    address < known->end)
		return 0;
	if (gathered->searches++ >= SEARCH_LIMIT) {
		gathered->is_overwhelmed = true;
		return 0;
	}

	struct vm_area_struct *vma = task_vma(current_task(), address);
	struct code_range *range = &gathered->found.range;
	gathered->found.vma = (uint64_t)vma;
	range->start = address;
	range->end = address + 1;
	if (vma && code_range_read(vma, settings.page_shift, range))
		mappings_keep_found(lane);
	*known = (struct searched_range){ range->start, range->end,
					  walk->record.sample.header.time_ns };
	return 0;
}

// A process's names for its generated code can be found only while it runs, so user space is woken
// when a thread first runs such code.
static __always_inline bool is_first_generated_code(const struct gathered_mappings *gathered)
{
	struct task_state *state =
		gathered->has_generated_code ? scope_lookup(current_task()) : NULL;
	if (!state || state->has_run_generated_code)
		return false;
	state->has_run_generated_code = true;
	return true;
}

__noinline int mappings_add_new(uint32_t lane, uint32_t index)
{
	struct walk *walk = walk_get(lane);
	if (!walk)
		return 0;
	const struct new_mapping *mapping = &walk->gathered.new[index % NEW_MAPPING_LIMIT];
	if (!file_describe(FILE_PLACE_OF_LANE(lane), (uint64_t)current_task(), mapping->vma, true))
		walk->gathered.has_gap = true;
	mappings_add(walk, &mapping->range);
	return 0;
}

__noinline int mappings_finish(uint32_t lane)
{
	struct walk *walk = walk_get(lane);
	if (!walk)
		return false;
	struct gathered_mappings *gathered = &walk->gathered;
	for (uint32_t i = 0; i < NEW_MAPPING_LIMIT && i < gathered->new_count; i++)
		mappings_add_new(lane, i);
	mappings_flush(walk, is_first_generated_code(gathered));
	bool is_whole = !gathered->has_gap;
	gathered->has_gap = gathered->has_generated_code = gathered->is_overwhelmed = false;
	gathered->searches = gathered->new_count = 0;
	return is_whole;
}
