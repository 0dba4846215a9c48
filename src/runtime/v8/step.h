// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Says which function a frame of V8's code belongs to.
//
// All of that code keeps a frame pointer, so the usual rule unwinds it. The word below the frame
// pointer is a pointer in a function's frame, whichever tier runs it, and the function comes next.
// In any other frame it is the frame's type.
//
// Only the leaf can be without a frame, so that the frame pointer is still its caller's. Compiled
// code is so at its very start and end. Most builtins, which are the part of V8's code that is
// linked into its file, are so throughout. The interpreter's handlers are among those.
#pragma once

#include "runtime/v8/objects.h"

enum v8_frame {
	V8_NO_FRAME,
	V8_ONLY_RECORD, // it has pushed the frame pointer, and not yet set it
	V8_SOME_FRAME, // or its instructions do not show
};

enum v8_call {
	V8_NO_CALL,
	V8_DIRECT_CALL,
	V8_INDIRECT_CALL
};

// A step reads this many bytes of a leaf's code, from this far before the next instruction.
#define V8_CODE_BEFORE 8
#define V8_CODE_SIZE 64

// clang-format off
#include ARCH_HEADER(runtime/v8)
// clang-format on

// How far below the frame pointer these are.
#define V8_FRAME_TYPE 8
#define V8_FRAME_FUNCTION 16
#define V8_FRAME_BYTECODE 32
#define V8_FRAME_BYTECODE_OFFSET 40

#define V8_FRAME_LIMIT (1 << 20)
#define V8_BUILTINS_SIZE_LIMIT (4ULL << 20)

// Gives 0 for a slot that the frame does not have yet.
SHARED_INLINE uint64_t v8_slot(const struct target *target, const struct unwind_registers *callee,
			       uint64_t fp, uint64_t below)
{
	return fp - below - callee->value[REGISTER_SP] < V8_FRAME_LIMIT
		       ? target_stack_word(target, fp - below)
		       : 0;
}

SHARED_INLINE uint64_t v8_marked_instruction(const struct target *target,
					     const struct unwind_registers *callee)
{
	uint64_t address = frame_instruction(registers_frame(callee));
	return v8_mark_instruction(address, target_word(target, address & -8ULL));
}

SHARED_INLINE enum v8_call v8_call_of_leaf(const struct target *target,
					   const struct unwind_registers *leaf)
{
	return v8_call_in(target_word(target, v8_leaf_return(target, leaf) - sizeof(uint64_t)));
}

// Takes the step of a leaf that is making or has removed its frame. Returns false for any other.
SHARED_INLINE bool v8_step_half_made(const struct target *target,
				     const struct unwind_registers *leaf, uint64_t fp,
				     struct frame_step *step)
{
	const uint8_t *next = (const uint8_t *)step->scratch + V8_CODE_BEFORE;
	bool is_builtin = step->rule.quirk == QUIRK_V8_BUILTIN;
	target_read(target, leaf->value[REGISTER_PC] - V8_CODE_BEFORE, step->scratch, V8_CODE_SIZE);
	enum v8_frame frame = v8_frame_at(next);
	if (frame == V8_SOME_FRAME && !is_builtin && v8_is_before_prologue(next) &&
	    v8_call_of_leaf(target, leaf) != V8_NO_CALL)
		frame = V8_NO_FRAME;

	uint64_t record = fp;
	if (frame == V8_NO_FRAME) {
		step_rule_without_saves(&step->rule, REGISTER_SP, CALL_PUSH_SIZE);
	} else if (frame == V8_ONLY_RECORD) {
		record = leaf->value[REGISTER_SP];
		step_rule_with_record(&step->rule, REGISTER_SP, FRAME_RECORD_SIZE);
	} else if (fp - leaf->value[REGISTER_SP] < V8_FRAME_FUNCTION) {
		// A builtin that has no frame may have been called from one that is this small.
		if (is_builtin)
			return false;
		step_rule_with_record(&step->rule, REGISTER_FP, FRAME_RECORD_SIZE);
	} else {
		return false;
	}
	if (is_builtin)
		return true;
	// Functions begin and end alike, so it takes the caller to tell this one from a later one.
	step->note.kind = V8_HALF_MADE;
	step->note.subject = frame == V8_NO_FRAME ? v8_leaf_return(target, leaf)
						  : target_stack_word(target, record + 8);
	step->note.position = v8_marked_instruction(target, leaf);
	return true;
}

// Fills in the note's subject and check. Returns false unless the frame is that of a script's
// function.
SHARED_INLINE bool v8_note_function(const struct v8_layout *layout, const struct target *target,
				    uint64_t function, struct frame_note *note)
{
	uint16_t type = v8_type(layout, target, function);
	if (type < layout->first_function_type || type > layout->last_function_type)
		return false;
	uint64_t shared = v8_field(target, function, layout->function_shared),
		 identity = v8_identity(layout, target, shared);
	note->subject = (shared & V8_ADDRESS_MASK) | identity >> 32 << V8_ADDRESS_BITS;
	note->check = (uint32_t)identity;
	return identity;
}

// A builtin whose frame pointer is a function's is the interpreter, or is a leaf without a frame.
SHARED_INLINE void v8_step_builtin_in_function(const struct target *target,
					       const struct unwind_registers *callee, uint64_t fp,
					       struct frame_step *step)
{
	uint64_t offset = v8_slot(target, callee, fp, V8_FRAME_BYTECODE_OFFSET);
	step->note.kind = V8_INTERPRETED;
	step->note.position = (uint32_t)offset ? 0 : offset >> 32;
	if (callee->interrupted) {
		step->note.kind |= V8_CALLS_BUILTIN;
		// A handler keeps the offset in a register, and saves it only before a call.
		if (step->note.position && target_register(target, callee, V8_BYTECODE_REGISTER) ==
						   v8_slot(target, callee, fp, V8_FRAME_BYTECODE)) {
			offset = target_register(target, callee, V8_BYTECODE_OFFSET_REGISTER);
			if (offset < V8_FRAME_LIMIT)
				step->note.position = offset;
		} else if (v8_call_of_leaf(target, callee) != V8_NO_CALL) {
			step->note.kind = 0;
			step_rule_without_saves(&step->rule, REGISTER_SP, CALL_PUSH_SIZE);
			return;
		} else {
			step->note.position = 0;
		}
	}
	step_rule_with_record(&step->rule, REGISTER_FP, FRAME_RECORD_SIZE);
}

// The step for a frame that has a type, or is that of a builtin function such as Array.map.
SHARED_INLINE bool v8_step_other(const struct v8_layout *layout, const struct target *target,
				 const struct unwind_registers *callee, uint64_t marker,
				 struct frame_step *step)
{
	uint64_t type = v8_is_pointer(marker) || marker >= 128 ? 0 : marker >> 1;
	uint8_t label = 0;
	if (type && type == layout->regexp_frame)
		label = V8_REGEXP;
	else if (layout->wasm_frames >> type & 1)
		label = V8_WASM;
	if (step->rule.quirk != QUIRK_V8_BUILTIN) {
		step->note = (struct frame_note){ .kind = label };
		return label;
	}

	if (CALL_PUSH_SIZE && callee->interrupted && !label && marker) {
		// Only another builtin can have called a leaf from such a frame. Any other return
		// address was left there by an earlier call.
		uint64_t distance = v8_leaf_return(target, callee) - callee->value[REGISTER_PC];
		if (distance + V8_BUILTINS_SIZE_LIMIT > 2 * V8_BUILTINS_SIZE_LIMIT ||
		    v8_call_of_leaf(target, callee) != V8_DIRECT_CALL)
			step_rule_with_record(&step->rule, REGISTER_FP, FRAME_RECORD_SIZE);
	}
	return true;
}

SHARED_INLINE bool v8_take_step(const struct v8_layout *layout, const struct target *target,
				const struct unwind_registers *callee, struct frame_step *step)
{
	uint64_t fp = target_register(target, callee, REGISTER_FP);
	if (callee->interrupted && v8_step_half_made(target, callee, fp, step))
		return true;

	uint64_t marker = v8_slot(target, callee, fp, V8_FRAME_TYPE);
	if (!v8_is_pointer(marker) ||
	    !v8_note_function(layout, target, v8_slot(target, callee, fp, V8_FRAME_FUNCTION),
			      &step->note))
		return v8_step_other(layout, target, callee, marker, step);

	if (step->rule.quirk == QUIRK_V8_BUILTIN) {
		v8_step_builtin_in_function(target, callee, fp, step);
		return true;
	}
	step->note.kind = V8_COMPILED;
	step->note.position = v8_marked_instruction(target, callee);
	step->note.check ^= v8_code_region(step->note.position);
	step_rule_with_record(&step->rule, REGISTER_FP, FRAME_RECORD_SIZE);
	return true;
}
