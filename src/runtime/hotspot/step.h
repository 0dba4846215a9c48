// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Unwinds one frame of HotSpot's generated code.
//
// All of that is in the code cache, as CodeBlobs. The interpreter is one of them, and keeps a frame
// pointer, with its method and bytecode at fixed places below. Compiled methods and most stubs keep
// none, but their blob has the size of their frame. Only the leaf can be halfway through making or
// removing a frame, which its instructions show (arch_*.h).
#pragma once

#include "bpf/digest.h"
#include "bpf/frame_step.h"
#include "runtime/hotspot/layout.h"

// How much of its frame a piece of code has at the moment.
enum hotspot_frame {
	HOTSPOT_NO_FRAME,
	HOTSPOT_ONLY_RECORD, // it has pushed the frame pointer, and no more
	HOTSPOT_UNSAVED, // it has made room, and saved nothing there
	HOTSPOT_WHOLE_FRAME,
};

// A step reads this many bytes of code, from this far before the next instruction.
#define HOTSPOT_CODE_BEFORE 56
#define HOTSPOT_CODE_SIZE 64

// clang-format off
#include ARCH_HEADER(runtime/hotspot)
// clang-format on

// In an interpreted frame, from its frame pointer.
#define HOTSPOT_CALLER_SP (-8)
#define HOTSPOT_METHOD (-24)

#define HOTSPOT_FREE_SEGMENT 0xff
#define HOTSPOT_HOP_LIMIT 48
#define HOTSPOT_FRAME_LIMIT (1 << 20)

// The first segment of the block that `segment` is in, or UINT64_MAX.
SHARED_INLINE uint64_t hotspot_follow_segments(const struct target *target, uint64_t segment_map,
					       uint64_t segment)
{
	for (int hops = 0; hops < HOTSPOT_HOP_LIMIT; hops++) {
		uint8_t back;
		if (!target_read(target, segment_map + segment, &back, 1) ||
		    back == HOTSPOT_FREE_SEGMENT)
			break;
		if (!back)
			return segment;
		segment -= back;
	}
	return UINT64_MAX;
}

#ifdef __bpf__
uint64_t hotspot_block_segment(uint64_t segment_map, uint64_t segment);
#define hotspot_first_segment(target, ...) ((void)(target), hotspot_block_segment(__VA_ARGS__))
#else
#define hotspot_first_segment hotspot_follow_segments
#endif

SHARED_INLINE const struct hotspot_heap *hotspot_heap_of(const struct hotspot_layout *layout,
							 uint64_t address)
{
#pragma GCC unroll 4
	for (int i = 0; i < HOTSPOT_HEAP_LIMIT; i++)
		if (address - layout->heaps[i].start < layout->heaps[i].size)
			return &layout->heaps[i];
	return NULL;
}

SHARED_INLINE bool hotspot_is_code(const struct hotspot_layout *layout, uint64_t address)
{
	return address - layout->code_start_address < layout->code_size;
}

// A signed number of up to 4 bytes, or a pointer.
SHARED_INLINE int64_t hotspot_read(const struct target *target, uint64_t object,
				   struct hotspot_field field)
{
	unsigned unused_bits = (64 - 8 * field.size) & 63;
	return (int64_t)(target_word(target, object + field.offset) << unused_bits) >> unused_bits;
}

SHARED_INLINE uint64_t hotspot_read_address(const struct target *target, uint64_t blob,
					    struct hotspot_field field)
{
	return (uint64_t)hotspot_read(target, blob, field) + blob * (field.size < sizeof(uint64_t));
}

// Adds a Symbol's length and last bytes.
SHARED_INLINE uint64_t hotspot_digest_symbol(const struct hotspot_layout *layout,
					     const struct target *target, uint64_t digest,
					     uint64_t symbol)
{
	uint64_t length = (uint16_t)target_word(target, symbol + layout->symbol_length),
		 tail = target_word(target, symbol + layout->symbol_text + length - sizeof(tail));
	return digest_add(digest_add(digest, length),
			  length < sizeof(tail) ? tail >> 1 >> (63 - 8 * length) : tail);
}

// Changes if a Method's memory is used for another. Once a class has been unloaded, one of the same
// shape gets all the same addresses, so the names are part of it.
SHARED_INLINE uint32_t hotspot_method_check(const struct hotspot_layout *layout,
					    const struct target *target, uint64_t method)
{
	uint64_t part = target_word(target, method + layout->method_constant_part),
		 pool = target_word(target, part + layout->constant_part_pool),
		 name_index = (uint16_t)target_word(target, part + layout->constant_part_name),
		 class_name = target_word(target, target_word(target, pool + layout->pool_class) +
							  layout->class_name);
	uint64_t digest =
		hotspot_digest_symbol(layout, target, digest_add(part, class_name), class_name);
	return (uint32_t)hotspot_digest_symbol(
		layout, target, digest,
		target_word(target, pool + layout->pool_size + 8 * name_index));
}

// Whether the frame pointer leads to a frame that generated code has called.
SHARED_INLINE bool hotspot_has_record(const struct hotspot_layout *layout,
				      const struct target *target,
				      const struct unwind_registers *callee, uint64_t fp)
{
	return fp - callee->value[REGISTER_SP] < HOTSPOT_FRAME_LIMIT &&
	       hotspot_is_code(layout, target_stack_word(target, fp + 8) & ~callee->signature_bits);
}

SHARED_INLINE void hotspot_step_interpreted(const struct hotspot_layout *layout,
					    const struct target *target,
					    const struct unwind_registers *callee,
					    struct frame_step *step)
{
	struct unwind_rule *rule = &step->rule;
	uint64_t fp = target_register(target, callee, REGISTER_FP), sp = callee->value[REGISTER_SP];
	step->note.kind = HOTSPOT_INTERPRETED;
	if (!hotspot_has_record(layout, target, callee, fp)) {
		// Compiled code has called a method, which has no frame yet.
		step->note.subject = target_register(target, callee, HOTSPOT_METHOD_REGISTER);
		hotspot_rule_of_entry(
			layout->caller_sp_register,
			callee->interrupted &&
				hotspot_is_code(layout, target_stack_word(target, sp)),
			rule);
		if (!callee->interrupted)
			rule->kind = RULE_UNSUPPORTED;
	} else {
		// The interpreter moves its caller's stack pointer to make room for variables.
		bool is_complete = sp <= fp + HOTSPOT_BYTECODE;
		step_rule_with_record(rule, REGISTER_FP, FRAME_RECORD_SIZE);
		if (sp <= fp + HOTSPOT_CALLER_SP) {
			rule->place[SLOT_SP] = PLACE_MEMORY;
			rule->offset[SLOT_SP] = HOTSPOT_CALLER_SP - FRAME_RECORD_SIZE;
		} else {
			rule->base[SLOT_SP] = layout->caller_sp_register;
		}
		step->note.subject =
			is_complete ? target_stack_word(target, fp + HOTSPOT_METHOD)
				    : target_register(target, callee, HOTSPOT_METHOD_REGISTER);
		step->note.position =
			!is_complete ? 0
			: callee->interrupted
				? target_register(target, callee, HOTSPOT_BYTECODE_REGISTER)
				: target_stack_word(target, fp + HOTSPOT_BYTECODE);
	}
}

SHARED_INLINE void hotspot_rule_of_frame(enum hotspot_frame frame, int32_t size,
					 struct unwind_rule *rule)
{
	if (frame == HOTSPOT_NO_FRAME || frame == HOTSPOT_UNSAVED)
		step_rule_without_saves(rule, REGISTER_SP,
					frame == HOTSPOT_NO_FRAME ? CALL_PUSH_SIZE : size);
	else
		step_rule_with_record(rule, REGISTER_SP,
				      frame == HOTSPOT_ONLY_RECORD ? FRAME_RECORD_SIZE : size);
}

SHARED_INLINE void hotspot_step_blob(const struct hotspot_layout *layout,
				     const struct target *target,
				     const struct unwind_registers *callee, uint64_t blob,
				     struct frame_step *step)
{
	uint64_t pc = callee->value[REGISTER_PC], sp = callee->value[REGISTER_SP];
	step->note.kind = HOTSPOT_BLOB;
	step->note.subject = blob;
	step->note.check = (uint32_t)hotspot_read(target, blob, layout->compile_id);
	step->note.position = registers_frame(callee);
	// Deoptimisation points the return address at a handler, and keeps the real one in the
	// frame.
	if (pc == hotspot_read_address(target, blob, layout->deopt_handler))
		step->note.position = target_stack_word(
			target, sp + (uint64_t)hotspot_read(target, blob, layout->original_pc));

	int64_t size = 8 * hotspot_read(target, blob, layout->frame_size);
	bool has_size = size > 0 && size < HOTSPOT_FRAME_LIMIT;
	if (has_size)
		step_rule_with_record(&step->rule, REGISTER_SP, (int32_t)size);
	// On x86-64, the stub of a method's entry barrier pushes -1 before its frame pointer.
	if (CALL_PUSH_SIZE && !has_size && !callee->interrupted &&
	    target_stack_word(target, target_register(target, callee, REGISTER_FP) + 8) ==
		    UINT64_MAX) {
		step->rule.cfa_offset += 8;
		step->rule.offset[SLOT_FP] -= 8;
	}
	if (!callee->interrupted)
		return;

	target_read(target, pc - HOTSPOT_CODE_BEFORE, step->scratch, HOTSPOT_CODE_SIZE);
	uint64_t top = CALL_PUSH_SIZE ? target_stack_word(target, sp)
				      : target_register(target, callee, REGISTER_RETURN_ADDRESS);
	if (!has_size) {
		uint64_t fp = target_register(target, callee, REGISTER_FP);
		enum hotspot_frame frame = hotspot_frame_of_stub(
			step->scratch, hotspot_is_code(layout, top & ~callee->signature_bits),
			fp - sp < HOTSPOT_FRAME_LIMIT && target_stack_word(target, fp + 8) == top);
		if (frame == HOTSPOT_WHOLE_FRAME)
			step_rule_with_record(&step->rule, REGISTER_FP, FRAME_RECORD_SIZE);
		else
			hotspot_rule_of_frame(frame, 0, &step->rule);
		return;
	}

	uint64_t offset = pc - hotspot_read_address(target, blob, layout->code_start);
	enum hotspot_frame frame =
		(int64_t)offset < hotspot_read(target, blob, layout->frame_complete)
			? hotspot_frame_in_prologue(step->scratch, offset)
			: hotspot_frame_in_body(step->scratch);
	// A method ends with small stubs, which run between two frames.
	if (frame == HOTSPOT_WHOLE_FRAME &&
	    !hotspot_is_code(layout, target_stack_word(target, sp + (uint64_t)size - 8) &
					     ~callee->signature_bits))
		frame = HOTSPOT_NO_FRAME;
	hotspot_rule_of_frame(frame, (int32_t)size, &step->rule);
}

SHARED_INLINE bool hotspot_take_step(const struct hotspot_layout *layout,
				     const struct target *target,
				     const struct unwind_registers *callee, struct frame_step *step)
{
	uint64_t pc = callee->value[REGISTER_PC];
	if (pc - layout->interpreter_start < layout->interpreter_size) {
		hotspot_step_interpreted(layout, target, callee, step);
		step->note.check = hotspot_method_check(layout, target, step->note.subject);
		return true;
	}
	const struct hotspot_heap *heap = hotspot_heap_of(layout, pc);
	if (!heap)
		return false;
	uint64_t segment = hotspot_first_segment(
		target, heap->segment_map, (pc - heap->start) >> (layout->segment_shift & 63));
	uint64_t blob =
		heap->start + (segment << (layout->segment_shift & 63)) + layout->block_header_size;
	if (segment == UINT64_MAX)
		step->rule.kind = RULE_NO_ROW;
	else
		hotspot_step_blob(layout, target, callee, blob, step);
	return true;
}
