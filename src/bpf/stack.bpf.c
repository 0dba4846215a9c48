// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Walks a stack as far as the kernel can, and hands the rest over.
#include "bpf/handover.h"
#include "bpf/uprobe_place.h"

static __always_inline void walk_begin(uint32_t lane, struct walk *walk)
{
	walk_load_registers(walk, current_task());
	uprobe_correct_pc(lane);
	walk->record.sample.user_depth = 0;
	walk->record.sample.recovered = false;
	walk->note_count = 0;
}

static __always_inline enum walk_outcome walk_user_stack(uint32_t lane, struct walk *walk)
{
	struct cold_sample_record *record = &walk->record;
	walk_begin(lane, walk);
	// Workers that the kernel runs for a process, such as io_uring's, never enter user mode.
	if (!record->registers.value[REGISTER_PC])
		return WALK_KERNEL_ONLY;
	if (arch_is_32_bit(&walk->saved)) {
		walk_push(walk, registers_frame(&record->registers));
		mappings_note(lane, record->registers.value[REGISTER_PC]);
		return WALK_32_BIT;
	}

	walk->epoch = cell_read(NULL, CELL_EPOCH);
	enum walk_outcome outcome = walk_stack(lane, walk);
	if ((uint32_t)cell_read(NULL, CELL_EPOCH) == walk->epoch)
		return outcome;

	// The tables were evicted under the walk, so none of it can be trusted.
	walk_begin(lane, walk);
	walk_push(walk, registers_frame(&record->registers));
	record->file = FILE_ID_NONE;
	return WALK_HANDED_OVER;
}

static __always_inline bool send_sample(struct cold_sample_record *record, bool is_urgent)
{
	uint64_t depth = (uint64_t)record->sample.kernel_depth + record->sample.user_depth;
	OPAQUE(depth);
	if (depth > KERNEL_MAX_DEPTH + WALK_MAX_DEPTH)
		return false;

	uint64_t size = offsetof(struct sample_record, frames) + depth * sizeof(uint64_t);
	if (record->sample.outcome == WALK_HANDED_OVER)
		return ring_send(record, offsetof(struct cold_sample_record, sample) + size, true);
	return ring_send(&record->sample, size, is_urgent);
}

__noinline int stack_send(uint32_t lane, int with_user_frames, uint64_t leaf)
{
	struct walk *walk = walk_get(lane);
	if (!walk)
		return false;

	struct sample_record *sample = &walk->record.sample;
	sample->header.lane = lane;
	sample->user_depth = 0;
	sample->recovered = false;
	walk->interpreters[0].number = walk->interpreters[1].number = 0;
	walk->note_count = 0;
	walk->has_new_note = false;
	sample->outcome = with_user_frames ? walk_user_stack(lane, walk) : WALK_KERNEL_ONLY;
	if (leaf && sample->user_depth) {
		sample->frames[0] = leaf | FRAME_EXACT;
		mappings_note(lane, leaf);
	}
	if (walk->note_count)
		runtimes_send_notes(lane);
	if (sample->user_depth &&
	    (walk->interpreters[0].number || sample->outcome != WALK_COMPLETE))
		script_send(lane, 0);
	if (walk->interpreters[1].number)
		script_send(lane, 1);
	if (walk_is_rehearsal(walk)) {
		walk_digest_add(walk, sample->outcome);
		mappings_finish(lane);
		return sample->outcome != WALK_HANDED_OVER;
	}
	if (sample->outcome == WALK_HANDED_OVER)
		hand_over(lane, walk, current_task());
	// A rehearsal may have been the first to meet a note, and only a new stack comes after one.
	bool is_urgent = walk->has_new_note || (settings.key_parts & KEY_STACK);
	// Without its mappings, a sample would be named after whatever was there before.
	return mappings_finish(lane) && send_sample(&walk->record, is_urgent);
}
