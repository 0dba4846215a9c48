// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Sends user space the rest of a stack that the kernel has no table for yet.
//
// Which of its words are return addresses is not known until it has been walked, and by then the
// process may have gone. So the mapping of every word that points into code is sent with it.
#pragma once

#include "bpf/walk.h"

// How much is copied when the top of the stack is beyond STACK_COPY_REACH. Such a stack is either
// too deep to finish anyway, or a coroutine's small one inside a large heap.
#define STACK_COPY_WITHOUT_TOP (64 * 1024)
// How far below the top of an alternate stack the kernel's signal frame may be.
#define SIGNAL_FRAME_MAX_SIZE (16 * 1024)

// Goroutines' stacks are multiples of this, and are aligned to it.
#define GO_STACK_ALIGNMENT 2048
#define GO_STACK_SIZE_LIMIT (1ULL << 30)
#define GO_GUARD_LIMIT 8192ULL
#define GO_FRAMES_FOLLOWED 64
// How much is copied of a goroutine's stack when only one of its ends is known.
#define GO_STACK_COPY (16 * 1024)

struct copier {
	struct stack_piece_record piece;
	uint64_t sent[STACK_PIECE_SLOTS]; // the digest of what each slot holds
};

DEFINE_SCRATCH(copier, struct copier)

// Zero only for a piece that is all zeros.
static __always_inline uint64_t piece_digest(const struct stack_piece_record *piece)
{
	uint64_t digest = 0;
	for (unsigned i = 0; i < STACK_PIECE_SIZE / sizeof(uint64_t); i++)
		digest = digest_add(digest, piece->words[i]);
	return digest;
}

// Returns whether to go on.
__noinline int copy_stack_piece(uint32_t lane, uint64_t address)
{
	struct walk *walk = walk_get(lane);
	struct copier *copier = copier_get(lane);
	if (!walk || !copier)
		return false;

	// Skip pages that are not resident or all zeros, as most of a large frame is. No walk needs
	// them.
	struct stack_piece_record *piece = &copier->piece;
	uint64_t digest = bpf_probe_read_user(piece->words, sizeof(piece->words), (void *)address)
				  ? 0
				  : piece_digest(piece);
	if (!digest)
		return true;
	if (walk->pieces_copied++ >= STACK_PIECE_SLOTS) {
		walk->record.if_unreadable = WALK_SHORT_COPY;
		return false;
	}

	bool has_room = ring_has_room_for_bulk();
	for (unsigned i = 0; has_room && i < STACK_PIECE_SIZE / sizeof(uint64_t); i++)
		if (may_point_into_code(piece->words[i]))
			mappings_note(lane, piece->words[i]);
	if (walk->gathered.is_overwhelmed) {
		walk->record.if_unreadable = WALK_SHORT_COPY;
		return false;
	}

	uint64_t *sent = &copier->sent[stack_piece_slot(address)];
	uint64_t size =
		*sent == digest ? offsetof(struct stack_piece_record, words) : sizeof(*piece);
	piece->header = walk->record.sample.header;
	piece->header.type = RECORD_STACK_PIECE;
	piece->address = address;
	if (!has_room || !ring_send(piece, size, false)) {
		walk->record.if_unreadable = WALK_RING_FULL;
		return false;
	}
	*sent = digest;
	return true;
}

// Copies from `sp` up to `top`, or with a `top` of 0, to wherever that stack begins.
__noinline int copy_stack(uint32_t lane, uint64_t sp, uint64_t top)
{
	struct walk *walk = walk_get(lane);
	if (!walk)
		return 0;

	if (!top) {
		struct vm_area_struct *vma = task_vma(current_task(), sp);
		top = vma ? BPF_CORE_READ(vma, vm_end) : UINT64_MAX;
		// Above the first frame there are only arguments and the environment.
		if (walk->record.registers.initial_sp >= sp &&
		    walk->record.registers.initial_sp < top)
			top = walk->record.registers.initial_sp + sizeof(uint64_t);
		// Thread-local storage lies just above a thread's stack. It is a better limit than
		// the end of the mapping, which may have merged with the next one.
		uint64_t thread_data = arch_thread_pointer(current_task());
		if (thread_data > sp && thread_data < top)
			top = thread_data;
	}

	uint64_t start = (sp - RED_ZONE_SIZE) & -(uint64_t)STACK_PIECE_SIZE;
	if (top - start > STACK_COPY_REACH) {
		top = start + STACK_COPY_WITHOUT_TOP;
		walk->record.if_unreadable = WALK_SHORT_COPY;
	}
	for (uint64_t done = 0; done < STACK_COPY_REACH; done += STACK_PIECE_SIZE)
		if (start + done >= top || !copy_stack_piece(lane, start + done))
			break;
	return 0;
}

// If a signal frame for the alternate stack [base, base + size) is at `frame`, returns the stack
// pointer that it interrupted.
__noinline uint64_t interrupted_sp_at(uint64_t frame, uint64_t base, uint64_t size)
{
	struct {
		uint64_t base, flags, size;
	} stack;
	uint64_t sp = 0;
	if (!bpf_probe_read_user(&stack, sizeof(stack),
				 (void *)(frame + SIGNAL_FRAME_STACK_OFFSET)) &&
	    stack.base == base && stack.size == size)
		stack_read(NULL, frame + signal_frame_offset(REGISTER_SP), &sp);
	return sp;
}

// Finds the stack pointer from before the switch to the alternate signal stack. The first signal
// frame is near the top of that stack, below processor state whose size varies. It is recognised by
// its `uc_stack`, which holds the stack's own base and size.
__noinline uint64_t find_interrupted_sp(uint64_t base, uint64_t size)
{
	uint64_t top = (base + size) & ~15ULL;
	for (uint64_t depth = 16; depth <= SIGNAL_FRAME_MAX_SIZE; depth += 16) {
		uint64_t sp = interrupted_sp_at(top - depth, base, size);
		if (sp)
			return sp;
	}
	return 0;
}

// Go moves between the stacks of its goroutines and of its threads, and only its frame pointers
// lead from the one to the other. Follows them out of [sp, top), and returns 0 if they end first.
__noinline uint64_t find_next_stack(uint64_t frame_pointer, uint64_t sp, uint64_t top)
{
	for (int depth = 0; depth < GO_FRAMES_FOLLOWED && frame_pointer - sp < top - sp; depth++)
		stack_read(NULL, frame_pointer, &frame_pointer);
	return frame_pointer - sp < top - sp ? 0 : frame_pointer;
}

// If this looks like Go, copies its current goroutine's stack, and the one that it came from.
// Returns whether those include the one at `sp`.
static __always_inline bool copy_go_stacks(uint32_t lane, uint64_t sp)
{
	struct walk *walk = walk_get(lane);
	if (!walk)
		return false;
	// The start of Go's `struct g`, which describes a goroutine.
	struct {
		uint64_t bottom, top;
		int64_t guard; // a little above the bottom, or a small negative number
	} stack;
	bpf_probe_read_user(&stack, sizeof(stack), (void *)arch_goroutine(&walk->saved));
	uint64_t size = stack.top - stack.bottom;
	bool has_guard = stack.guard - stack.bottom - 1 < GO_GUARD_LIMIT ||
			 stack.guard + GO_GUARD_LIMIT < GO_GUARD_LIMIT;
	if (size < GO_STACK_ALIGNMENT || size > GO_STACK_SIZE_LIMIT || !has_guard)
		return false;

	copy_stack_piece(lane, arch_goroutine(&walk->saved) & -(uint64_t)STACK_PIECE_SIZE);

	// C and the vDSO run on the thread's stack, and often leave the goroutine's register alone.
	if (sp - stack.bottom >= size) {
		if (!(stack.top % GO_STACK_ALIGNMENT) && !(size & (size - 1)))
			copy_stack(lane, stack.top - (size < GO_STACK_COPY ? size : GO_STACK_COPY),
				   stack.top);
		return false;
	}
	copy_stack(lane, sp, stack.top);
	// On arm64, a frame pointer is just below the stack pointer.
	sp = find_next_stack(walk->record.registers.value[REGISTER_FP], sp - FRAME_RECORD_SIZE,
			     stack.top);
	if (sp)
		copy_stack(lane, sp, sp + GO_STACK_COPY);
	return true;
}

// Reads a register that was saved in a frame already walked, which the copy will not include. Any
// register may hold a return address.
__noinline int settle_register(uint32_t lane, uint64_t number)
{
	struct walk *walk = walk_get(lane);
	OPAQUE(number);
	if (!walk || number >= REGISTER_COUNT)
		return 0;

	struct unwind_registers *registers = &walk->record.registers;
	uint64_t *value = &registers->value[number];
	if ((registers->in_memory >> number & 1) && !stack_read(NULL, *value, value))
		registers->known &= ~(1ULL << number);
	registers->in_memory &= ~(1ULL << number);
	mappings_note(lane, *value);
	return 0;
}

// Sends the stack above the last frame, and fills in the rest of the cold record.
static __always_inline void hand_over(uint32_t lane, struct walk *walk, struct task_struct *task)
{
	struct cold_sample_record *record = &walk->record;
	struct unwind_registers *registers = &record->registers;
	record->header = record->sample.header;
	record->header.type = RECORD_COLD_SAMPLE;
	record->if_unreadable = WALK_UNREADABLE_STACK;
	walk->pieces_copied = 0;

	mappings_note(lane, frame_instruction(registers_frame(registers)));
	for (uint64_t number = 0; number < REGISTER_COUNT; number++)
		settle_register(lane, number);

	uint64_t sp = registers->value[REGISTER_SP];
	uint64_t base = BPF_CORE_READ(task, sas_ss_sp), size = BPF_CORE_READ(task, sas_ss_size);
	if (sp - base >= size && copy_go_stacks(lane, sp))
		return;
	// The vDSO may be using the goroutine's register, but its frame pointers lead to that
	// stack.
	if (record->file == FILE_ID_VDSO) {
		uint64_t next = find_next_stack(registers->value[REGISTER_FP],
						sp - FRAME_RECORD_SIZE, sp + GO_STACK_COPY);
		if (next)
			copy_stack(lane, next, next + GO_STACK_COPY);
	}
	if (sp - base < size) {
		copy_stack(lane, sp, base + size);
		sp = find_interrupted_sp(base, size);
	}
	if (sp)
		copy_stack(lane, sp, 0);
}
