// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Has runtimes take the steps of a walk through their generated code: see runtimes.h.
#include "bpf/script.h"

#define X(constant, name) int name##_step(uint32_t lane, uint32_t attachment);
CODE_GENERATORS(X)
#undef X

// Names must be read while the process lives, so user space is woken for a subject that is new.
static __always_inline void keep_note(uint32_t lane, struct walk *walk, uint8_t runtime)
{
	struct script *script = script_get(lane);
	uint64_t index = walk->note_count;
	OPAQUE(index);
	if (!script || index >= WALK_MAX_DEPTH)
		return;
	struct frame_note *note = &script->notes.notes[index];
	*note = walk->step.note;
	note->depth = walk->record.sample.user_depth - 1;
	note->runtime = runtime;
	if (walk_is_rehearsal(walk)) {
		walk_digest_add(walk, walk->record.sample.header.who.process_start_ns);
		walk_digest_add(walk, (uint64_t)note->kind << 32 | note->check);
		walk_digest_add(walk, note->subject);
		walk_digest_add(walk, note->position);
	}
	walk->note_count++;

	uint64_t digest = digest_add(
		digest_add(walk->record.sample.header.who.process_start_ns, note->subject),
		note->check);
	uint64_t *slot = script_code_slot(digest);
	if (slot && *slot != digest) {
		*slot = digest;
		walk->has_new_note = true;
	}
}

static __always_inline bool ask(uint32_t lane, struct walk *walk, uint32_t number)
{
	struct attachment *attachment = bpf_map_lookup_elem(&attachments, &number);
	uint8_t kind = attachment ? attachment->kind : 0;
	bool is_claimed = false;
#define X(constant, name)       \
	if (kind == (constant)) \
		is_claimed = name##_step(lane, number);
	CODE_GENERATORS(X)
#undef X
	if (is_claimed && walk->step.note.kind)
		keep_note(lane, walk, kind);
	return is_claimed;
}

__noinline int runtimes_step(uint32_t lane)
{
	struct walk *walk = walk_get(lane);
	if (!walk)
		return WALK_JIT_CODE;
	if (walk->attachments[0] == ATTACHMENT_UNKNOWN) {
		struct task_struct *task = current_task();
		struct task_state *process = scope_lookup(BPF_CORE_READ(task, group_leader));
		walk->attachments[0] = process ? process->attachments[0] : ATTACHMENT_NONE;
		walk->attachments[1] = process ? process->attachments[1] : ATTACHMENT_NONE;
	}
	if (walk->attachments[0] == ATTACHMENT_UNKNOWN)
		return WALK_HANDED_OVER;

	__builtin_memset(&walk->step.note, 0, sizeof(walk->step.note));
	for (int slot = 0; slot < RUNTIME_SLOTS; slot++)
		if (walk->attachments[slot] <= ATTACHMENT_NONE ||
		    ask(lane, walk, walk->attachments[slot]))
			break;
	return WALK_CONTINUES;
}

__noinline int runtimes_send_notes(uint32_t lane)
{
	struct walk *walk = walk_get(lane);
	struct script *script = script_get(lane);
	if (!walk || !script || walk_is_rehearsal(walk))
		return 0;
	struct frame_notes_record *record = &script->notes;
	uint64_t count = record->count = walk->note_count;
	OPAQUE(count);
	record->header = walk->record.sample.header;
	record->header.type = RECORD_FRAME_NOTES;
	if (count > WALK_MAX_DEPTH || !ring_send(record,
						 offsetof(struct frame_notes_record, notes) +
							 count * sizeof(struct frame_note),
						 false))
		counter_add(COUNTER_SCRIPTS_LOST, 1);
	return 0;
}

// User space runs this once it has attached to a task's process, or found nothing there. It gives
// the time of the sample that led to that, since the process may have run another program since.
SEC("raw_tp")
int tell_attachments(struct bpf_raw_tracepoint_args *context)
{
	struct task_state *process =
		scope_process_unchanged((struct task_struct *)context->args[0], context->args[1]);
	if (!process)
		return false;
	process->attachments[1] = context->args[3];
	process->attachments[0] = context->args[2];
	return true;
}
